# One flavor for each value: greeter-en and greeter-de. If you change a greeting, only its variant is rebuilt.
matrix:
  language:
    - { name: en, greeting: Hello }
    - { name: de, greeting: Hallo }

args:
  GREETING: '{{matrix.language.greeting}}'

# A fact is read from the built image. Children can use it too.
facts:
  version: { run: [greet, --version], match: 'greet (\S+)' }

tags:
  final:
    - '{{flavor}}-{{date}}'
    - 'greeter-{{facts.version}}-{{matrix.language}}' # greeter-1.4.2-de
    - 'greeter-{{major_minor facts.version}}-{{matrix.language}}' # greeter-1.4-de
    - 'latest,matrix.language=en' # only this variant gets the alias
