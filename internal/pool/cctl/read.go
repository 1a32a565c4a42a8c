package cctl

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// stateLimits leave room for 2,500 machines. One takes about 1.5 KB and 130 values, and cctl nests 12 deep.
var stateLimits = yamlfile.Limits{Bytes: 4 << 20, ExpandedBytes: 64 << 20, AliasBytes: 64 << 20, Nodes: 1 << 20, Depth: 32, KeyBytes: 1024}

// readDocument returns the root of the one document in a file.
func readDocument(from io.Reader) (*yaml.Node, error) {
	reader := yamlfile.NewReader(stateLimits)
	data, err := reader.ReadAll(from)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return nil, errors.New("it is compressed; from an archive of `cctl backup`, take the state out with `tar -xzf ARCHIVE state.yaml`")
	}
	documents, err := reader.Parse(data)
	if err != nil {
		return nil, err
	}
	switch roots := yamlfile.Roots(documents); len(roots) {
	case 0:
		return nil, errors.New("it is empty")
	case 1:
		return roots[0], nil
	default:
		return nil, fmt.Errorf("line %d: a second document begins, but a state file has one; import each from a file of its own", roots[1].Line)
	}
}
