package installcmd

import (
	"io"
	"testing"

	"github.com/berth-dev/berth/internal/cli/displaytest"
	"github.com/berth-dev/berth/internal/install/check"
)

func TestCheckTable(t *testing.T) {
	report := check.Report{Installed: true, Items: []check.Finding{
		{Check: "certificates", State: check.Passed, Message: "valid until 2027-01-02T02:45:26Z"},
		{Check: "quotas", State: check.Warned, Message: "cluster quota machine-learning-department: The selector matches no namespace."},
	}}
	displaytest.Check(t, "check", func(w io.Writer) { printReport(w, report) })
}
