"""Renders the output of `tmux capture-pane -e` as an image."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from PIL import Image, ImageColor, ImageDraw, ImageFont

Color = tuple[int, ...]
SGR_PATTERN = re.compile(r"\x1b\[([0-9;]*)m")
DIM_OPACITY = 0.58


@dataclass(frozen=True)
class Palette:
    background: str
    text: str
    # Black, red, green, yellow, blue, magenta, cyan, white.
    colors: str


DARK = Palette("#171a21", "#d9dee8", "#2b303b #f07a82 #8fd08a #e9c46f #74aef6 #cf94ee #62c8d4 #d9dee8")
LIGHT = Palette("#fcfcfa", "#24282f", "#24282f #c62f3c #22793a #946200 #1d5fd0 #8a3fc4 #0f7684 #d0d3d8")


@dataclass(frozen=True)
class Style:
    color: int | None = None
    bold: bool = False
    dim: bool = False
    reverse: bool = False

    def apply_codes(self, codes: list[int]) -> "Style":
        match codes:
            case []:
                return self
            case [38, 5, color, *rest]:
                return replace(self, color=color % 8).apply_codes(rest)
        code = codes[0]
        styles = {
            0: Style(),
            1: replace(self, bold=True),
            2: replace(self, dim=True),
            7: replace(self, reverse=True),
            22: replace(self, bold=False, dim=False),
            27: replace(self, reverse=False),
            39: replace(self, color=None),
        }
        style = replace(self, color=code - 30) if 30 <= code <= 37 else styles.get(code, self)
        return style.apply_codes(codes[1:])

    def get_color(self, palette: Palette) -> Color:
        foreground = ImageColor.getrgb(palette.text if self.color is None else palette.colors.split()[self.color])
        opacity = DIM_OPACITY if self.dim else 1
        background = ImageColor.getrgb(palette.background)
        return tuple(
            round(foreground_channel * opacity + background_channel * (1 - opacity))
            for foreground_channel, background_channel in zip(foreground, background, strict=True)
        )


def parse_cells(capture: str) -> Iterator[tuple[int, int, str, Style]]:
    style = Style()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for index, segment in enumerate(SGR_PATTERN.split(line)):
            if index % 2:
                style = style.apply_codes([int(code or 0) for code in segment.split(";")])
                continue
            for character in segment:
                yield column, row, character, style
                column += 1


@cache
def load_font(font_size: int, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", font_size)


def draw_border(draw: ImageDraw.ImageDraw, character: str, box: tuple[int, int, int, int], color: Color) -> None:
    """Draws a box-drawing `character` with lines, because the font's glyphs leave gaps between rows."""
    left, top, right, bottom = box
    x, y, radius = (left + right) // 2, (top + bottom) // 2, (right - left) // 2
    if character == "─":
        draw.line((left, y, right, y), color)
    elif character == "│":
        draw.line((x, top, x, bottom), color)
    elif character == "┃":
        draw.rectangle((x - 1, top, x + 1, bottom), color)
    elif character in "├┤":
        draw.line((x, top, x, bottom), color)
        draw.line((x, y, right if character == "├" else left, y), color)
    elif character == "▌":
        draw.rectangle((left, top, left + radius // 2, bottom), color)
    else:
        x_sign, y_sign, angle = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╯": (-1, -1, 0), "╰": (1, -1, 90)}[character]
        mid_x, mid_y = x + x_sign * radius, y + y_sign * radius
        draw.arc((mid_x - radius, mid_y - radius, mid_x + radius, mid_y + radius), angle, angle + 90, color)
        draw.line((x, mid_y, x, bottom if y_sign > 0 else top), color)
        draw.line((mid_x, y, right if x_sign > 0 else left, y), color)


def render_terminal(capture: str, column_count: int, row_count: int, palette: Palette, font_size: int) -> Image.Image:
    width, height, margin = round(load_font(font_size, False).getlength("m")), round(font_size * 1.35), font_size
    image = Image.new("RGB", (column_count * width + 2 * margin, row_count * height + 2 * margin), palette.background)
    draw = ImageDraw.Draw(image)
    for column, row, character, style in parse_cells(capture):
        left, top = margin + column * width, margin + row * height
        box, color = (left, top, left + width - 1, top + height - 1), style.get_color(palette)
        if style.reverse:
            draw.rectangle(box, color)
            color = ImageColor.getrgb(palette.background)
        if character in "─│┃├┤╭╮╯╰▌":
            draw_border(draw, character, box, color)
        else:
            draw.text((left, top + height // 2), character, color, load_font(font_size, style.bold), anchor="lm")
    return image
