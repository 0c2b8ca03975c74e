import { usageError } from '../base/errors.js';

export type CompletionShell = 'bash' | 'zsh';

// Each script asks imgbuild itself, so it never goes out of date. With no answer, the shell offers file names.
const SCRIPTS: Readonly<Record<CompletionShell, string>> = {
  bash: String.raw`_imgbuild() {
  local IFS=$'\n' word
  COMPREPLY=()
  while read -r word; do
    COMPREPLY+=("$word")
  done < <("${'$'}{COMP_WORDS[0]/#\~/$HOME}" completion bash "--words=${'$'}{COMP_WORDS[*]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _imgbuild imgbuild`,
  zsh: String.raw`#compdef imgbuild
_imgbuild() {
  local -a before found
  before=("${'$'}{(@Q)words[2,CURRENT-1]}" "$PREFIX")
  found=(${'$'}{(f)"$(${'$'}{~words[1]} completion zsh "--words=${'$'}{(F)before}" 2>/dev/null)"})
  if (( $#found )); then compadd -- $found; else _files; fi
}
if [[ $funcstack[1] == _imgbuild ]]; then
  _imgbuild
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _imgbuild imgbuild
fi`,
};

export function completionScript(shell: CompletionShell): string {
  if (Object.hasOwn(SCRIPTS, shell)) return SCRIPTS[shell];
  throw usageError('invalid-option', `there is no completion for "${shell}"`, { hint: 'Choose bash or zsh.' });
}
