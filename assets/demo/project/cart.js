export function total(items) {
  console.log(items);
  return items.reduce((sum, item) => sum + item.price, 0);
}
