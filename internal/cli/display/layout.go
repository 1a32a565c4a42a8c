package display

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// A layout is one arrangement of a Table.
type layout struct {
	rows []row
	// columns has the width of each column.
	columns []int
	gap     int
	// width is that of the terminal, or zero for no limit.
	width int
}

type row struct {
	heading string
	cells   []string
	details string
}

// widestCell returns the width of a column's widest cell, among those that are narrower than a limit.
func (l layout) widestCell(column, limit int) (widest int) {
	for _, r := range l.rows {
		if width := lipgloss.Width(r.cells[column]); width < limit {
			widest = max(widest, width)
		}
	}
	return widest
}

func (l layout) startOfLast() (start int) {
	for _, width := range l.columns[:len(l.columns)-1] {
		start += width + l.gap
	}
	return start
}

// fits reports whether the last column begins early enough for its header and for short cells.
func (l layout) fits() bool {
	last := len(l.columns) - 1
	needed := min(l.columns[last], max(lipgloss.Width(l.rows[0].cells[last]), len(AsAbove)))
	return l.width == 0 || l.startOfLast()+needed <= l.width
}

// squeezesLast reports whether the last column has cells that neither fit in it nor can be wrapped in it.
func (l layout) squeezesLast() bool {
	return l.width > 0 && l.width-l.startOfLast() < min(l.columns[len(l.columns)-1], narrowestText)
}

// narrowWidestColumns makes the layout fit by sizing columns without their longest cells. None gets narrower than its header.
func (l *layout) narrowWidestColumns() {
	for !l.fits() {
		widest := -1
		for i, width := range l.columns[:len(l.columns)-1] {
			if width > lipgloss.Width(l.rows[0].cells[i]) && (widest < 0 || width > l.columns[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		l.columns[widest] = l.widestCell(widest, l.columns[widest])
	}
}

// lines returns the lines of a row. above is the last cell of the row before it.
func (l layout) lines(r row, above string) (lines []string) {
	line, start, last := "", 0, len(r.cells)-1
	for i, cell := range r.cells[:last] {
		line += cell
		start += l.columns[i] + l.gap
		if lipgloss.Width(cell) > l.columns[i] {
			lines, line = append(lines, line), ""
		}
		line += spaces(start - lipgloss.Width(line))
	}

	text, room := r.cells[last], l.width-start
	tooWide := func(text string) bool { return lipgloss.Width(strings.TrimRight(text, " ")) > room }
	switch {
	case l.width == 0 || !tooWide(text):
		lines = append(lines, line+text)
	case text == above && !tooWide(AsAbove):
		lines = append(lines, line+AsAbove)
	case room >= narrowestText && !slices.ContainsFunc(wordsOf(text), tooWide):
		wrapped := wrap(text, start, start, l.width)
		wrapped[0] = line + strings.TrimLeft(wrapped[0], " ")
		lines = append(lines, wrapped...)
	default:
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
		lines = append(lines, wrap(text, indentUnderRow, indentUnderRow, l.width)...)
	}
	if r.details != "" {
		lines = append(lines, wrap(r.details, indentUnderRow, indentUnderRow, l.width)...)
	}
	return lines
}
