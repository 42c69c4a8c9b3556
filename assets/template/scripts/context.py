"""A hook's standard output is added to the model's context."""

print("In this project, never pass --no-verify to git.")
