# The parent is built first, and reaches the Dockerfile as the build argument BASE_IMAGE.
parent: base

# Every flavor claims the tag `latest`, and the highest priority gets it. The default is 900.
priority: 1000

# `imgbuild verify greeter` runs these in the image, and `imgbuild promote greeter` asks for their passes.
tests:
  greets:
    run: [sh, -c, 'greet "$GREETING" | grep "^$GREETING $(uname -m)"']
    matrix: { GREETING: [Hello, Hallo] }
    network: none
