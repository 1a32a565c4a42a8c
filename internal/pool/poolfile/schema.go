package poolfile

import _ "embed"

// Schema is a JSON Schema of a pool file's documents, for editors. tools/poolschema writes it from the types.
//
//go:embed pool.schema.json
var Schema string
