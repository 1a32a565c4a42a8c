package admit

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient takes whatever the API server may pass on from its clients.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Decode reads an admission request, or an object in one. Decoding is most of what a create costs Berth, and
// version 2 of Go's JSON package does it in one pass. Like Kubernetes' own decoder, it matches names exactly.
func Decode[T any](data []byte, into *T) error { return json.Unmarshal(data, into, lenient) }
