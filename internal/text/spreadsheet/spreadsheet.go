// Package spreadsheet reads tables as spreadsheets save them: with any of the usual separators, a byte order mark or UTF-16,
// empty rows, and a title above the header. It also reads the numbers, times and durations that people put into cells.
package spreadsheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a file.
const (
	MaxBytes   = 256 << 20
	MaxColumns = 256
	// maxTitleLines is how many lines may stand above the header.
	maxTitleLines = 100
)

const separators = ",;\t|"

// A Table gives out the rows below its header.
type Table struct {
	// Columns has the header's names in lower case. A column without a name has an empty one.
	Columns []string
	// Written has them as the file does.
	Written []string
	// Numbers says how the table writes them.
	Numbers Numbers

	reader *csv.Reader
	// titleLines counts the lines above the header.
	titleLines int
}

// Open finds the header, which is the first line that has the required columns.
func Open(file io.Reader, required ...string) (*Table, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errors.New("it is a workbook or an archive; save the sheet as CSV")
	case !bytes.Contains(data, []byte("\n")):
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	noHeader, fewestMissing := fmt.Errorf("it has no header with the columns %s", strings.Join(required, ", ")), len(required)/2+1
	for line := 0; line <= maxTitleLines && len(data) > 0; line++ {
		first, rest, _ := bytes.Cut(data, []byte("\n"))
		for _, separator := range separators {
			if bytes.Count(first, []byte{byte(separator)}) >= 1<<16 {
				return nil, fmt.Errorf("line %d has more than %d columns", line+1, MaxColumns)
			}
			written := header(first, separator)
			columns := make([]string, len(written))
			for i, name := range written {
				columns[i] = strings.ToLower(name)
			}
			missing := slices.DeleteFunc(slices.Clone(required), func(name string) bool { return slices.Contains(columns, name) })
			if len(missing) == 0 {
				t := &Table{Columns: columns, Written: written, reader: newReader(rest, separator), titleLines: line}
				t.Numbers.DecimalComma = separator != ','
				return t, t.checkHeader()
			}
			if len(missing) < fewestMissing {
				noHeader, fewestMissing = fmt.Errorf("line %d: the header has no column %s", line+1, strings.Join(missing, " and no column ")), len(missing)
			}
		}
		data = rest
	}
	return nil, noHeader
}

func newReader(data []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(data))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

func header(line []byte, separator rune) []string {
	names, _ := newReader(line, separator).Read() // a title need not be valid CSV
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return withoutEmptyEnd(names)
}

func withoutEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (t *Table) checkHeader() error {
	if len(t.Columns) > MaxColumns {
		return fmt.Errorf("line %d has more than %d columns", t.titleLines+1, MaxColumns)
	}
	for i, name := range t.Columns {
		if name != "" && slices.Contains(t.Columns[:i], name) {
			return fmt.Errorf("line %d: the header has the column %s twice", t.titleLines+1, Quote(name))
		}
	}
	return nil
}

// Next returns the next row that is not empty, with a cell for each column, and the number of its line. The cells last
// until the next call. After the last row, the error is io.EOF.
func (t *Table) Next() (cells []string, line int, err error) {
	for len(cells) == 0 {
		cells, err = t.reader.Read()
		if mistake := new(csv.ParseError); errors.As(err, &mistake) {
			return nil, 0, fmt.Errorf("line %d: %w", t.titleLines+1+mistake.StartLine, mistake.Err)
		} else if err != nil {
			return nil, 0, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		cells = withoutEmptyEnd(cells)
	}
	line, _ = t.reader.FieldPos(0)
	line += t.titleLines + 1
	if len(cells) > len(t.Columns) {
		return nil, 0, fmt.Errorf("line %d has %d cells, and the header has %d", line, len(cells), len(t.Columns))
	}
	return append(cells, make([]string, len(t.Columns)-len(cells))...), line, nil
}

// Quote returns the start of a cell, for a message.
func Quote(cell string) string { return fmt.Sprintf("%.64q", cell) }
