package support

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/packaging/version"
)

// SummaryName is the item to read first.
const SummaryName = "summary.txt"

// A Summary is what an archive says of itself, besides its items' notes.
type Summary struct {
	Pool   string
	Limits Limits
	Hosts  []Outcome
}

// An Outcome is how far one host was collected from.
type Outcome struct {
	Machine string
	// Answered says that something came from it. Trouble is empty if all did.
	Answered bool
	Trouble  string
}

func (o Outcome) String() string {
	switch {
	case !o.Answered:
		return o.Machine + ": not reached: " + o.Trouble
	case o.Trouble != "":
		return o.Machine + ": collected in part: " + o.Trouble
	}
	return o.Machine + ": collected"
}

func (a *Archive) summarize(s Summary) []byte {
	var text bytes.Buffer
	fmt.Fprintf(&text, "Pool:    %s\nMade:    %s, by berth %s\n", s.Pool, a.made.UTC().Format(time.RFC3339), version.String())
	fmt.Fprintf(&text, "Limits:  journals, pods' logs and events of the last %s, and the last %d MiB of each item\n", s.Limits.Since, s.Limits.ItemMiB)
	fmt.Fprintf(&text, "Masking: what looked like a secret reads %s. Names and addresses are as they were.\n\nHosts:\n", Hidden)
	for _, host := range s.Hosts {
		fmt.Fprintf(&text, "  %s\n", a.oneLine(host.String()))
	}
	if len(a.notes) > 0 {
		text.WriteString("\nItems that are missing or not whole:\n")
	}
	for _, note := range slices.Sorted(slices.Values(a.notes)) {
		fmt.Fprintf(&text, "  %s\n", note)
	}
	return text.Bytes()
}
