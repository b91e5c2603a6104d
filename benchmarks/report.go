package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A report is some tables with a column for each database.
type report struct {
	columns []string
	tables  []*table
}

type table struct {
	title string
	rows  []string
	cells map[[2]string][]float64 // by row and column
}

// add puts a cell in the newest column. A goal applies to its first value.
func (r *report) add(title, row string, values ...float64) {
	at := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == title })
	if at < 0 {
		at, r.tables = len(r.tables), append(r.tables, &table{title: title, cells: map[[2]string][]float64{}})
	}
	t := r.tables[at]
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.cells[[2]string{row, r.columns[len(r.columns)-1]}] = values
}

func (r *report) print(w io.Writer) {
	var misses []string
	for _, t := range r.tables {
		misses = append(misses, t.print(w, r.columns)...)
	}
	if len(misses) > 0 {
		fmt.Fprintf(w, "\nA figure in bold misses its goal:\n\n- %s\n", strings.Join(misses, "\n- "))
	}
}

// print writes the table in Markdown, and returns a line for each row that misses its goal.
func (t *table) print(w io.Writer, columns []string) (misses []string) {
	hasGoals := slices.ContainsFunc(t.rows, func(row string) bool { return goalOf(t.title, row) != goal{} })
	headings := []string{t.title}
	if hasGoals {
		headings = append(headings, "Goal")
	}
	headings = append(headings, columns...)
	fmt.Fprintf(w, "\n| %s |\n|---|%s\n", strings.Join(headings, " | "), strings.Repeat("--:|", len(headings)-1))
	for _, row := range t.rows {
		g, line := goalOf(t.title, row), []string{row}
		if hasGoals {
			line = append(line, g.String())
		}
		var missedOn []string
		for _, column := range columns {
			values := t.cells[[2]string{row, column}]
			text := formatAll(values)
			if len(values) > 0 && g.missedBy(values[0]) {
				text, missedOn = "**"+text+"**", append(missedOn, column)
			}
			line = append(line, text)
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(line, " | "))
		if len(missedOn) > 0 {
			misses = append(misses, fmt.Sprintf("%s (%s): %s", row, t.title, strings.Join(missedOn, ", ")))
		}
	}
	return misses
}

func formatAll(values []float64) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = format(value)
	}
	return strings.Join(texts, "; ")
}

// format keeps three digits at most, which is more than a second run repeats.
func format(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	if rounded < 1 {
		rounded = math.Round(value*100) / 100
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
