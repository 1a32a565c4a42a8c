package display

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyBerthsOwnColoursReachATerminal(t *testing.T) {
	own := Good.Render("a") + Caution.Render("b") + Bad.Render("c")
	for wanted, want := range map[bool]string{true: own + "^[[8m", false: "abc^[[8m"} {
		var got strings.Builder
		fmt.Fprint(colourWriter{to: &got, wanted: wanted}, own+"\x1b[8m")
		if got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}
