if exists("b:current_syntax")
  finish
endif

syntax keyword Keyword forall exists not and or is in
syntax keyword Boolean true false
" These words are not reserved, so they are matched only where they start a line.
syntax match Statement "^\s*\zs\(use\|data\|entity\|sort\|set\|def\|given\|predict\|rule\|model\)\ze\s\+[[:keyword:]\"`]"
syntax match Statement "^\s*\zs\(train\|embedder\|apply\)\ze\s*{"
syntax match Keyword "\<\(weight\ze\s\+[0-9.]\|\(one\|any\)\s\+of\>\|\(bool\|number\|date\|category\|text\|image\|vector\|box\|order\)\ze\s*;\|where\ze\s\+[[:keyword:](`]\|count\ze\s*(\)"
syntax match Type "\<\u\k*"
syntax match Number "\<\d\+\(\.\d\+\)\?\([eE][+-]\?\d\+\)\?"
syntax match String "\"[^\"]*\"\|`[^`]*`"
syntax match Comment "//.*$"

let b:current_syntax = "lensr"
