package main

// borrowTerminal has nobody to take it from, since there is no sandbox.
func borrowTerminal() (giveBack func()) { return func() {} }
