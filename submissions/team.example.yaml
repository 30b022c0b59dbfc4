# Copy this file to team.yaml and replace every placeholder. docs/submission.md explains all keys.
authors: # in the order in which they are to be shown; repeat the block for each
  - firstname: PLACEHOLDER
    lastname: PLACEHOLDER
    email: PLACEHOLDER@example.org
    corresponding: true # for exactly one author
    affiliation:
      abbreviation: PLACEHOLDER # labels read <lastname>_<abbreviation>_task2_<1 to 4>
      institution: PLACEHOLDER
      # department: PLACEHOLDER
      location: PLACEHOLDER # city and country

# source_code: https://example.org/PLACEHOLDER

# systems: # to describe an outside system, or to change what is said of one from the workspace
#   lenet-mixup:
#     name: PLACEHOLDER
#     abbreviation: SHORT # at most 10 characters
