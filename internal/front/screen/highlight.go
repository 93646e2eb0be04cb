package screen

import (
	"path"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/alecthomas/chroma/v2"
)

// chroma's own catalogue of languages takes 9 ms to load in every process that links it, which is
// most of what a shell line may take. So there is one lexer here, for what languages have in common.

const keywords = `as async await break case catch class const continue def defer do done elif else enum esac
	except export false fi finally fn for from func function if impl import in interface let match new nil none
	null package pub return self static struct switch then throw true try type use var while with yield
	alter create delete drop insert into select set table update values where`

var commentStyles = []struct{ pattern, extensions string }{
	{`//.*|/\*.*?(\*/|$)`, ".c .cc .cpp .cs .css .go .h .java .js .jsx .kt .php .proto .rs .scala .swift .ts .tsx"},
	{`--.*`, ".hs .lua .sql"},
	{`<!--.*?(-->|$)`, ".html .svg .vue .xml"},
	{`(?<!\S)#.*`, ". .bash .cfg .conf .ini .json .mk .pl .py .rb .sh .star .tf .toml .yaml .yml .zsh"},
}

// lexerFor returns nil for a file that is not known to be code. One with no extension is taken for a script.
func lexerFor(name string) chroma.Lexer {
	extension := "." + strings.TrimPrefix(path.Ext(name), ".")
	for _, style := range commentStyles {
		if !slices.Contains(strings.Fields(style.extensions), extension) {
			continue
		}
		return chroma.MustNewLexer(&chroma.Config{}, func() chroma.Rules {
			return chroma.Rules{"root": {
				{Pattern: style.pattern, Type: chroma.Comment},
				{Pattern: `"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`", Type: chroma.String},
				{Pattern: `(?i:` + strings.Join(strings.Fields(keywords), "|") + `)\b`, Type: chroma.Keyword},
				{Pattern: `\d[\w.]*`, Type: chroma.Number},
				{Pattern: `\w+|.`, Type: chroma.Text},
			}}
		})
	}
	return nil
}

var tokenStyles = map[chroma.TokenType]lipgloss.Style{
	chroma.Comment: plain.Foreground(lipgloss.Cyan),
	chroma.String:  plain.Foreground(lipgloss.Yellow),
	chroma.Keyword: plain.Foreground(lipgloss.Magenta),
	chroma.Number:  plain.Foreground(lipgloss.BrightBlue),
}

// highlight colours one row of visible text.
func highlight(lexer chroma.Lexer, row string) string {
	if lexer == nil {
		return row
	}
	tokens, err := lexer.Tokenise(nil, row)
	if err != nil {
		return row
	}
	var coloured strings.Builder
	for _, token := range tokens.Tokens() {
		if style, ok := tokenStyles[token.Type]; ok {
			token.Value = style.Render(token.Value)
		}
		coloured.WriteString(token.Value)
	}
	return coloured.String()
}
