package standin

import "strings"

// flags are a command's long options, by name. One without a value has the empty string.
type flags map[string]string

func parseFlags(args []string) flags {
	f := flags{}
	for i, arg := range args {
		option, isOption := strings.CutPrefix(arg, "--")
		if !isOption {
			continue
		}
		name, value, joined := strings.Cut(option, "=")
		if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		f[name] = value
	}
	return f
}

func (f flags) has(name string) bool {
	_, found := f[name]
	return found
}

// list splits a value at its commas.
func (f flags) list(name string) []string {
	return strings.FieldsFunc(f[name], func(r rune) bool { return r == ',' })
}
