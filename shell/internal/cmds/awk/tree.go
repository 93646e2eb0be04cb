package awk

type exprKind uint8

const (
	exprNumber  exprKind = iota
	exprString           // text
	exprRegex            // text; as a value, whether it matches $0
	exprVar              // variable
	exprField            // $args[0]
	exprElement          // variable[args]
	exprIn               // (args) in variable
	exprList             // (args); print may take it as its arguments
	exprAssign           // args[0] text args[1], where text is "=", "+=" and so on
	exprPostfix          // args[0]++ or args[0]--; number is the step
	exprChoice           // args[0] ? args[1] : args[2]
	exprAnd
	exprOr
	exprNot
	exprMatch // args[0] ~ args[1]
	exprCompare
	exprConcat
	exprArithmetic // text is the operator
	exprBuiltin    // text(args)
	exprCall       // text(args)
	exprGetline    // into args[0] from args[1], which may be nil; text is "<" or "|"
)

type expr struct {
	kind     exprKind
	line     int
	text     string
	number   float64
	variable *variable
	args     []*expr
}

func (e *expr) assignable() bool {
	return e.kind == exprVar || e.kind == exprField || e.kind == exprElement
}

// A stmt is told by its keyword; a block has "{", an expression "", and for-in "in".
type stmt struct {
	keyword    string
	args       []*expr
	block      []*stmt
	body       *stmt
	otherwise  *stmt // of if
	init, step *stmt // of for
	redirect   string
	target     *expr // of the redirection
}

type shape uint8

const (
	shapeUnknown shape = iota
	shapeScalar
	shapeArray
)

// A slot holds a variable.
type slot struct {
	value
	array *array
}

// A variable is a global, which has its own slot, or a parameter, which has one in each call.
type variable struct {
	name   string
	shape  shape
	global *slot
	index  int
}

// use records how a variable is used, which must be the same everywhere.
func (v *variable) use(s shape, line int) {
	if v.shape != shapeUnknown && v.shape != s {
		reject(line, "illegal reference to %s %s", [...]string{shapeScalar: "variable", shapeArray: "array"}[v.shape], v.name)
	}
	v.shape = s
}

type function struct {
	params []*variable
	body   *stmt
	run    action
	spare  [][]slot // frames to use again
}

// A rule has no pattern if from is nil, and prints the record if action is nil.
type rule struct {
	from, to *expr
	action   *stmt
}

type program struct {
	begin, end []*stmt
	rules      []rule
	functions  map[string]*function
	globals    map[string]*variable
	calls      []*expr
}

func (p *program) global(name string) *variable {
	if p.globals[name] == nil {
		p.globals[name] = &variable{name: name, global: &slot{}}
	}
	return p.globals[name]
}

// resolveCalls checks each call, and passes shapes between arguments and parameters.
func (p *program) resolveCalls() {
	for changed := true; changed; {
		changed = false
		for _, call := range p.calls {
			f := p.functions[call.text]
			if f == nil {
				reject(call.line, "function %s never defined", call.text)
			}
			if len(call.args) > len(f.params) {
				reject(call.line, "too many arguments in call to %s", call.text)
			}
			for i, arg := range call.args {
				switch param := f.params[i]; {
				case arg.kind != exprVar:
					changed = changed || param.shape == shapeUnknown
					param.use(shapeScalar, call.line)
				case param.shape == arg.variable.shape:
				case param.shape == shapeUnknown:
					param.shape, changed = arg.variable.shape, true
				default:
					arg.variable.use(param.shape, call.line)
					changed = true
				}
			}
		}
	}
}
