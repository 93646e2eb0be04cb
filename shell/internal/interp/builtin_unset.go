package interp

import "errors"

func builtinUnset(c *builtinCall) (status int) {
	args, ok := c.options("f v n")
	if !ok {
		return 2
	}
	if args.Has("f") && args.Has("v") {
		return c.fail("cannot simultaneously unset a function and a variable")
	}
	sh := c.sh
	for _, text := range args.Operands {
		name, _, valid := sh.cutSubscript(text)
		var err error
		switch {
		case args.Has("f"), len(args.Options) == 0 && (!valid || sh.vars[name] == nil && sh.funcs[text] != nil):
			err = sh.unsetFunction(text)
		case !valid:
			err = invalidName(text)
		case !args.Has("n"):
			err = sh.unsetNamed(text)
		case sh.vars[text].is(NameRef):
			err = sh.unset(text)
		}
		status = max(status, c.failure(err))
	}
	return status
}

func (sh *shell) unsetFunction(name string) error {
	if f := sh.funcs[name]; f != nil && f.readOnly {
		return errors.New(name + ": cannot unset: readonly function")
	}
	sh.funcs, sh.changed = without(sh.funcs, name), true
	return nil
}

func (sh *shell) unsetNamed(text string) error {
	if name, subscript, _ := sh.cutSubscript(text); (subscript == "@" || subscript == "*") && !sh.vars[name].is(Associative) {
		if sh.vars[name] == nil {
			return sh.unset(name)
		}
		return sh.storeArray(name, nil, false)
	}
	target, err := sh.locate(text)
	switch {
	case err != nil:
		return err
	case target.IsElement:
		return sh.unsetElement(target)
	}
	return sh.unset(target.Name)
}
