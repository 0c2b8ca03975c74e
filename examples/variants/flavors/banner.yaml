# A child has its parent's variants: banner-en is built on greeter-en, and banner-de on greeter-de.
parent: greeter

# A sibling is built first, and the Dockerfile copies from it. A change to it rebuilds both banners.
contexts:
  tools: flavor:tools

tags:
  final: ['{{flavor}}-{{date}}', 'banner-{{facts.version}}-{{matrix.language}}']

tests:
  greets:
    run: [sh, -c, 'greet | frame | grep "^| {{matrix.language.greeting}} $(uname -m)"']
    network: none
