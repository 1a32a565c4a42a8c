package facts

import (
	"encoding/json"
	"fmt"
)

// RebootFile is on each host of a `berth pool reboot`, from before the first is drained until the last is back.
const RebootFile = StateFolder + "/reboot.json"

// A Reboot is the content of [RebootFile].
type Reboot struct {
	// BootID is the one that the host had when the command began.
	BootID string `json:"bootID"`
	// Named are the machines that the command was given, sorted. It is empty for the whole pool.
	Named []string `json:"named,omitempty"`
}

// String returns the file's content.
func (r Reboot) String() string {
	text, _ := json.Marshal(r) // it has only strings
	return string(text)
}

func parseReboot(text string) (*Reboot, error) {
	var r Reboot
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it: %w", RebootFile, err)
	}
	return &r, nil
}
