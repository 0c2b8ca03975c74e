parent: greeter

# Build arguments for the Dockerfile. Each word names a file in dockerfiles/polyglot/greetings/.
args:
  LANGUAGES: de es fr
