package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws one table of ratios as bars on a logarithmic axis, out from 1.
func (r *report) chart(title string) string {
	const left, top, decade, bar = 270.0, 56.0, 170.0, 11.0
	colours := []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7"}
	at := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == title })
	if at < 0 {
		return ""
	}
	t := r.tables[at]
	group := bar * float64(len(r.columns)+1)
	bottom := top + group*float64(len(t.rows))
	x := func(ratio float64) float64 { return left + decade*math.Log10(ratio) }

	var svg strings.Builder
	text := func(x, y float64, anchor, content string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(content))
	}
	box := func(x, y, width, height float64, colour string) {
		fmt.Fprintf(&svg, `<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" fill="%s"/>`+"\n", x, y, width, height, colour)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="%.0f" font-family="sans-serif" font-size="11">`+"\n", bottom+24)
	box(0, 0, 760, bottom+24, "white")
	text(left, 16, "start", "Records a second, as a multiple of the plain port (logarithmic)")
	for _, tick := range []float64{1, 2, 5, 10, 20, 50, 100, 200} {
		box(x(tick), top-6, 1, bottom-top, "#dddddd")
		text(x(tick), bottom+10, "middle", format(tick)+"×")
	}
	for c, column := range r.columns {
		box(left+float64(c)*90, 27, 10, 10, colours[c%len(colours)])
		text(left+float64(c)*90+14, 36, "start", column)
		for i, row := range t.rows {
			ratio, y := t.cells[[2]string{row, column}][0], top+group*float64(i)+bar*float64(c)
			box(min(left, x(ratio)), y, max(1, math.Abs(x(ratio)-left)), bar-1, colours[c%len(colours)])
			text(max(left, x(ratio))+4, y+bar-2, "start", format(ratio))
		}
	}
	for i, row := range t.rows {
		text(left-40, top+group*(float64(i)+0.5), "end", row)
	}
	return svg.String() + "</svg>\n"
}
