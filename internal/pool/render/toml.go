package render

import (
	"github.com/pelletier/go-toml/v2"

	"github.com/berth-dev/berth/internal/pool/containerd"
)

type table = containerd.Table

// formatTOML sorts the keys, so that the same settings give the same file.
func formatTOML(t table) string { return Header + string(must(toml.Marshal(t))) }
