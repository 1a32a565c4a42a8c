package spreadsheet_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth-dev/berth/internal/text/spreadsheet"
)

// read returns the columns, and then each row after the number of its line.
func read(file io.Reader) (string, error) {
	table, err := spreadsheet.Open(file, "name", "size")
	if err != nil {
		return "", err
	}
	text := fmt.Sprint(table.Columns)
	for {
		cells, line, err := table.Next()
		if errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return "", err
		}
		text += fmt.Sprint(" ", line, cells)
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	const clean, same = "name,size\na,1\nb,2\n", "[name size] 2 [a 1] 3 [b 2]"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\tsize\r\na\t1\r\nb\t2\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ file, want string }{
		"clean":               {clean, same},
		"no last line end":    {strings.TrimSpace(clean), same},
		"CRLF and a BOM":      {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), same},
		"CR":                  {strings.ReplaceAll(clean, "\n", "\r"), same},
		"UTF-16 with tabs":    {utf16, same},
		"semicolons":          {strings.ReplaceAll(clean, ",", ";"), same},
		"capitals and spaces": {"Name , SIZE\n a , 1\nb, 2 \n", same},
		"quotes":              {"\"name\",\"size\"\n\"a\", \"1\"\nb,2\n", same},
		"empty last columns":  {"name,size,,\na,1,,\nb,2,,\n", same},
		"empty rows":          {"name,size\n\na,1\n,\nb,2\n\n", "[name size] 3 [a 1] 5 [b 2]"},
		"a title":             {"sep=;\nThe \"sizes\", in March;\n\nname;size\na;1\n", "[name size] 5 [a 1]"},
		"a title of a column": {"Name,,\nname,size\na,1\n", "[name size] 3 [a 1]"},
		"a short row":         {"name,size\na\n", "[name size] 2 [a ]"},
	} {
		if got, err := read(strings.NewReader(c.file)); err != nil || got != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"", "it has no header with the columns name, size"},
		{"a,1\n", "it has no header with the columns name, size"},
		{"title\nname,weight\na,1\n", "line 2: the header has no column size"},
		{"name,size,Size\n", `line 1: the header has the column "size" twice`},
		{"title\nname,size\na,1\nb,2,5\n", "line 4 has 3 cells, and the header has 2"},
		{"name,size\na,1\n\"b,2\nc,3\n", `line 3: extraneous or missing " in quoted-field`},
		{"PK\x03\x04", "it is a workbook or an archive; save the sheet as CSV"},
		{"name,size" + strings.Repeat(",x", spreadsheet.MaxColumns), "line 1 has more than 256 columns"},
		{strings.Repeat(";", 1<<20), "line 1 has more than 256 columns"},
	} {
		if _, err := read(strings.NewReader(c.file)); fmt.Sprint(err) != c.want {
			t.Errorf("%.40q: got %v, want %s", c.file, err, c.want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := read(endless{}); fmt.Sprint(err) != "it is larger than 256 MiB" {
		t.Errorf("got %v", err)
	}
}
