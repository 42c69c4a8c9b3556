# project-guard's policy. Changes apply from the next tool call.
# After a change, also run `hookboard --apply` to update the fallback for teammates without hookboard.

# The agent receives these instructions at session start. They are not enforced.
rules:
  - Follow the project's constitution, .specify/memory/constitution.md, if there is one.
  - Keep secrets out of code, logs and commits.

# The default rules are grouped into packs. All packs are enabled unless you list some.
# `hookboard show project-guard` lists the rules.
# packs: [git, files, secrets, databases, infrastructure, hooks]

# To change the decision of a rule or a whole pack, list it under deny, ask or allow.
# ask: [git.force-push]
# allow: [databases.reset]

# A pattern is a program and the arguments to match. a|b matches either; * matches any text.
# Options match in any order, and -f also matches -rf.
# An entry that starts with ! is an exception to those above it, and to the packs.
# forbidden_commands:
#   - npm publish
#   - "!kubectl delete * *preview*"
# ask_commands:
#   - terraform apply

# Paths are .gitignore patterns. ~/ is the home directory, and {a,b} matches either.
# The guards' own files and hookboard's are always protected.
# protected_paths:
#   - /migrations/
#   - "!.env.test"
# secret_paths:
#   - /customer-data/

# Additional programs that run the command in their arguments, as sudo does.
# wrappers: [with-env]
