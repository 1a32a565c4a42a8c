package display

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

const (
	// wideGap is kubectl's gap between columns. narrowGap is for a table that would not fit with it.
	wideGap, narrowGap = 3, 2
	// indentUnderHeading and indentUnderRow set off the rows under a heading, and the text that goes below a row.
	indentUnderHeading, indentUnderRow = 2, 6
	// narrowestText is the narrowest column in which wrapped text is still easy to read.
	narrowestText = 40
	// AsAbove stands for a long text that the row above has too.
	AsAbove = "as above"
)

// A Table has rows of cells. To a file or a pipe it prints each row as one line, aligned as kubectl does.
//
// On a terminal that is too narrow for that, nothing is cut. The last column wraps, or goes below its row. If the other
// columns do not fit either, the table is rearranged as far as Headings and Details allow. If they still do not,
// the longest cells end their lines and their rows go on below, as in df.
type Table struct {
	// Rows begins with the header, and all have the same length.
	Rows [][]string
	// Headings lets the first column become headings above the rows. An empty cell there goes on with the same heading.
	Headings bool
	// Details is the number of last columns that may move to a line below each row, labelled with their headers.
	Details int
}

// PrintTable prints a table that has no headings and no details, and so needs no header.
func PrintTable(w io.Writer, rows [][]string) { Table{Rows: rows}.Print(w) }

// PrintTables leaves out those that have only a header. It returns the gap to put before what follows them.
func PrintTables(w io.Writer, tables ...Table) (gap string) {
	for _, table := range tables {
		if len(table.Rows) > 1 {
			fmt.Fprint(w, gap)
			table.Print(w)
			gap = "\n"
		}
	}
	return gap
}

// Fits reports whether the table can be arranged so that the columns of each row begin on one line.
func (t Table) Fits(w io.Writer) bool { return t.arrange(Width(w)).fits() }

// Print prints the table to suit w.
func (t Table) Print(w io.Writer) {
	l := t.arrange(Width(w))
	l.narrowWidestColumns()
	heading, above := "", ""
	for _, row := range l.rows {
		if row.heading != "" && row.heading != heading {
			heading = row.heading
			fmt.Fprintln(w, strings.Join(wrap(heading, 0, 0, l.width), "\n"))
		}
		for _, line := range l.lines(row, above) {
			fmt.Fprintln(w, strings.TrimRight(line, " "))
		}
		above = row.cells[len(row.cells)-1]
	}
}

// arrange returns the first layout that fits, or else the narrowest.
func (t Table) arrange(width int) layout {
	l := t.layOut(width, false, 0)
	if !l.fits() && t.Headings {
		l = t.layOut(width, true, 0)
	}
	for details := 1; details <= t.Details && (!l.fits() || l.squeezesLast()); details++ {
		l = t.layOut(width, t.Headings, details)
	}
	return l
}

func (t Table) layOut(width int, headings bool, details int) layout {
	l := layout{width: width, gap: wideGap}
	header := t.Rows[0]
	kept := len(header) - details
	for i, cells := range t.Rows {
		r := row{cells: cells[:kept]}
		if headings {
			r.heading, r.cells = cells[0], slices.Clone(cells[1:kept])
			r.cells[0] = spaces(indentUnderHeading) + r.cells[0]
		}
		if i > 0 {
			r.details = labelled(header[kept:], cells[kept:])
		}
		l.rows = append(l.rows, r)
	}
	l.columns = make([]int, len(l.rows[0].cells))
	for i := range l.columns {
		l.columns[i] = l.widestCell(i, math.MaxInt)
	}
	if width > 0 && l.startOfLast()+l.columns[len(l.columns)-1] > width {
		l.gap = narrowGap
	}
	return l
}

// labelled puts the cells that have something to show into one line, each after its header.
func labelled(headers, cells []string) string {
	var parts []string
	for i, cell := range cells {
		if cell != "" && cell != None {
			parts = append(parts, strings.TrimPrefix(strings.ToLower(headers[i])+": "+cell, ": "))
		}
	}
	return strings.Join(parts, "; ")
}
