package metrics

import _ "embed" // for go:embed

// Rules has the groups of Prometheus rules, in YAML.
//
//go:embed rules.yaml
var Rules string

// Dashboard is Grafana's, in JSON.
//
//go:embed dashboard.json
var Dashboard string
