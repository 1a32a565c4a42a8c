package device

import (
	"fmt"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
)

// MaxExamples is how many examples a message gives.
const MaxExamples = 5

// Label names a Use in a message.
func Label(use string) string {
	if use == ExtendedUse {
		return "extended resources"
	}
	return "claim " + use
}

// Missing says that an object does not exist.
func Missing(kind, name string) string { return kind + " " + name + " does not exist" }

// Brief makes one line of a user's text, short enough for an event.
func Brief(text string) string {
	const most = 160
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

// AttributeText spells an attribute's value.
func AttributeText(a resourceapi.DeviceAttribute) string {
	switch {
	case a.StringValue != nil:
		return *a.StringValue
	case a.VersionValue != nil:
		return *a.VersionValue
	case a.IntValue != nil:
		return strconv.FormatInt(*a.IntValue, 10)
	case a.BoolValue != nil:
		return strconv.FormatBool(*a.BoolValue)
	default:
		return "(a list)"
	}
}

// Some joins the first few of a list.
func Some(items []string) string {
	if len(items) > MaxExamples {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:MaxExamples], ", "), len(items)-MaxExamples)
	}
	return strings.Join(items, ", ")
}
