# This flavor has no matrix, so it is built once for each architecture, and every banner uses it.
tags:
  final: ['{{flavor}}-{{date}}', '{{flavor}}']
