"""Seeded shell text that is harmless to run: it names only stubs, builtins and wrappers, and no path leads upwards."""

import random
import re
import shlex

STUBS = {"alpha": 0, "beta": 0, "fails": 1, "cat": 0, "touch": 0}
"""Each stub's exit status. The gate knows which files the last two would read and change."""
WRAPPERS = ["env", "timeout", "nice", "nohup", "stdbuf", "xargs", "find", "sh", "bash"]


def _forms(text):
    """Separated by two spaces or a line end. ⏎ and ⇥ are a line break and a tab inside one."""
    found = [form for line in text.strip().splitlines() for form in line.strip().split("  ")]
    return [form.replace("⏎", "\n").replace("⇥", "\t") for form in found]


# «name» is filled from the rule of that name, and «'name» is the same as one quoted word. Each rule has the forms
# that end the nesting, and then the rest.
_RULES = {
    "script": (
        "«command»",
        """«command»  «command»; «script»  «command»⏎«script»  «command» && «script»  «command» || «script»
        «command» | «script»  «command» & «script»  «command» |& «script»  «command» &&⏎«script»  «command» |⏎«script»
        «move»; «script»  «move» && «script»  «move» || «script»  «command» # «word»; beta⏎«script»
        «heredoc»⏎«script»  v=«word»; «script»  «builtin»; «script»""",
    ),
    "command": (
        "«simple»",
        """«simple»  «simple»  «simple»  «simple»  «simple»  «wrapped»  «wrapped»  «compound»  «compound»
        «compound» «redirect»  «builtin»  «move»  ! «simple»  { «heredoc»⏎}  «rare»""",
    ),
    "simple": (
        "«program»  «program» «word»  cat «input»  touch «output»  «program» «redirect»",
        """«program» «word» «word»  «program» «word» «redirect»  «redirect» «program» «word»  cat «input» «redirect»
        «program» «redirect» «word» «redirect»  CI=«word» «program» «word»  «program» \\⏎ «word»  touch «output»""",
    ),
    "program": (
        r"""alpha  alpha  alpha  beta  beta  beta  fails  fails  fails  'alpha'  "beta"  al''pha  \beta  b"et"a
        al\⏎pha  $'\x61lpha'""",
        "",
    ),
    "builtin": (
        """echo «word»  echo «word» «redirect»  true  false  : «word»  printf %s «word»  «redirect»  [ -n «word» ]
        [[ -n «word» ]]  [[ «word» == «word» ]]  [[ a > b ]]  test -f «input»  export CI=«word»  v=«word» w=«word»
        read -r v <<< «word»  unset v  set -e  echo a «redirect» beta  [[ a && beta ]]""",
        "",
    ),
    "compound": (
        "( «simple» )",
        """( «script» )  («script»)  { «script»; }  {⏎«script»⏎}  if «script»; then «script»; fi
        if «simple»; then «script»; else «script»; fi  if fails; then :; elif «simple»; then «script»; fi
        for v in a b; do «script»; done  for v in «word»⏎do «script»⏎done  for v in *.txt; do «script»; done
        for v in sub link; do (cd ./$v; «script»); done  while read -r v; do «script»; done <<< a
        until alpha; do «script»; done
        while «simple»; do «script»; break; done  case «word» in a) «script»;; *) «script»;; esac
        case a in (a|b) «script» ;& «word») «script» ;; esac  for v in a b; do «script»; continue; «script»; done
        for v in a; do «move»; break; cd ~/project; done  while «move» && fails; do cd ~/project; done
        for v in 1 2; do cat $v.txt > out$v; «script»; done""",
    ),
    "wrapped": (
        "env «simple»",
        r"""env «simple»  env -u A B=1 «wrapped»  timeout 9 «simple»  timeout -s TERM 9 «wrapped»  nice -n 1 «simple»
        nohup «simple»  stdbuf -oL «simple»  command «simple»  time «simple»  time -p «wrapped»  (exec «simple»)
        builtin «move»  command «move»  time «move»  echo a | xargs «simple»  echo a | xargs -I{} «simple» {}
        find . -maxdepth 0 -exec «simple» {} \;  find . -maxdepth 0 -exec «simple» {} +  bash -c «'script»
        bash -ec «'script»  sh -c «'script»  sh -c «'builtin»""",
    ),
    "rare": (
        r"""eval «'simple»  f() { «simple»; }; f  function g { «simple»; }; g  v=alpha; $v  $(echo beta) a  {alpha,a}
        trap «'simple» EXIT  echo «'simple» | bash  (( v = 1 ))  for ((v=0; v<1; v++)); do «simple»; done
        coproc «simple»  time { «simple»; }  env -C ./sub «simple»  pushd ./sub  cd -  cd -P ./link
        v=(«word» «word»)  «simple» <> «output»  «simple» < "$v"  «simple» > out$v  HOME=./sub  export PWD=./sub
        HOME=./sub bash -c «'simple»  alpha "$\⏎(beta)"  for v in a; do alpha $v\⏎b; done  IFS=o""",
        "",
    ),
    "move": ("cd ./sub  cd ./sub  cd ./link  cd ./gone  cd ./link/..  cd './sub/deep'  cd  cd ~/project", ""),
    "redirect": (
        """> «output»  >«output»  >> «output»  2> «output»  &> «output»  &>> «output»  >| «output»  >& «output»
        3> «output»  < «input»  0< «input»  2>&1  >&2  2>&-  <<< «word»""",
        "> «output»  > «output»  >> «output»  < «input»  2>&1  <<< «word»  > >(«script»)  < <(«script»)",
    ),
    "output": (
        r"""out  out  out2  'out 3'  o"u"t  out\ 4  ./sub/out  ./link/out  ./link/../out  ~/out  $PWD/out  "$HOME"/out
        $'out\x35'  ou\⏎t  1.tx?  out{6,}  é  7""",
        "",
    ),
    "input": ('1.txt  1.txt  ./sub/1.txt  ./link/../1.txt  *.txt  {1,2}.txt  "2".txt  ~/1.txt  [1].txt', ""),
    "word": (
        r"""a  b  -x  'a b'  "a b"  a\ b  ''  a#b  '#'  \;  'a; beta'  "a | beta"  '$(beta)'  "\$(beta)"  \`beta\`  é
        "it's"  'say "a"'  "a\"b"  "a\\"  $'a\'b'  $'a\nb'  $"a"  $v  "$v"  ${v}b  "${v:-a}"  ${#v}  $((1 + 2))  *.txt
        {a,b}  a{,b}c  {}  a=b  a=~  ~  "a⏎beta"  a\⏎b  "a$"  $?  '\'  ${v%a}  1  !  ]  a=~/b  a=b:~  ''~
        ~'a'  {~,a}""",
        """a  b  «leaf»  «leaf»  «leaf»  «leaf»  «leaf»«leaf»  $(«script»)  "$( «script» )"  a$( «script» )b
        "a $( «script» ) b"  `«simple»`  "`«program»`"  <(«script»)  >(«script»)  "$(«heredoc»⏎)"  $(< «input»)""",
    ),
    "heredoc": (
        """«simple» <<E⏎«line»⏎E  «simple» <<'E'⏎«line»⏎«line»⏎E  «simple» <<"E"⏎«line»⏎E  «simple» <<\\E⏎«line»⏎E
        «simple» <<-E⏎⇥«line»⏎⇥E  «program» <<E «redirect»⏎«line»⏎E  «program» <<E | «simple»⏎«line»⏎E
        «program» <<E && «simple»⏎«line»⏎E  «move» <<E || «simple»⏎«line»⏎E  «program» <<E «word»⏎«line»⏎E""",
        "",
    ),
    "line": (r"""a  a  beta  beta > out  $v  it's  "a  \$(beta)  E a  ⇥a  EE  # a  )  \\  $(beta)  `beta`""", ""),
}
_FORMS = {name: (_forms(last), _forms(deeper or last)) for name, (last, deeper) in _RULES.items()}
_FORMS["leaf"] = (_FORMS["word"][0],) * 2
_NOISE = [*"\n\t\r;&|#\\'\"`(){}!$<>=", "\\\n", "\\ ", " #", "$(", "${", "$'", "<<", "&&", ";;", "[[", "]]", "\u00a0"]


def shell_text(seed):
    """One in three has a slip of the keyboard, which is where parsers part ways. It never splits a path."""
    dice = random.Random(seed)
    text = _filled("script", dice.randint(1, 5), dice)
    if dice.random() < 1 / 3:
        at = dice.choice([len(text), *(gap.start() + dice.randint(0, 1) for gap in re.finditer(r"[ \n]", text))])
        text = text[:at] + dice.choice(_NOISE) + text[at:]
    return text


def _filled(rule, depth, dice):
    def fill(slot):
        text = _filled(slot[2], depth - 1, dice)
        return shlex.quote(text) if slot[1] else text

    return re.sub(r"«(')?(\w+)»", fill, dice.choice(_FORMS[rule][depth > 0]))
