//go:build linux

package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"time"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// The geometry of one panel of the plot, in pixels.
const (
	panelWidth, panelHeight = 440, 320
	left, right             = 64, panelWidth - 28
	top, bottom             = 56, panelHeight - 32
	nines                   = 4 // the axis ends at 99.99%
)

// drawPercentiles returns an SVG picture with a panel for each cell and a curve for each side.
func drawPercentiles(outcomes []outcome) []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n",
		panelWidth*len(outcomes), panelHeight)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, o := range outcomes {
		fmt.Fprintf(&svg, `<g transform="translate(%d)">`+"\n", i*panelWidth)
		drawPanel(&svg, o)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawPanel(svg *bytes.Buffer, o outcome) {
	text := func(x, y float64, anchor, color, s string) {
		fmt.Fprintf(svg, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, color, html.EscapeString(s))
	}
	rule := func(x1, y1, x2, y2 float64) {
		fmt.Fprintf(svg, `<path d="M%.0f %.0fL%.0f %.0f" stroke="#ddd"/>`+"\n", x1, y1, x2, y2)
	}
	decades := func(s workload.Samples, n float64) float64 {
		return math.Log10(float64(max(1, s.Quantile(1-math.Pow(10, -n)))))
	}

	curves := make([]workload.Samples, len(o.sides))
	lowest, highest := math.Inf(1), math.Inf(-1)
	for i, rounds := range o.rounds {
		for _, r := range rounds {
			curves[i] = append(curves[i], r.samples...)
		}
		curves[i] = workload.Sorted(curves[i])
		lowest, highest = min(lowest, math.Floor(decades(curves[i], 0))), max(highest, math.Floor(decades(curves[i], nines))+1)
	}
	x := func(n float64) float64 { return left + (right-left)*n/nines }
	y := func(decade float64) float64 { return bottom - (bottom-top)*(decade-lowest)/(highest-lowest) }

	text(left, 20, "start", "black", o.name+": round trip by percentile")
	for decade := lowest; decade <= highest; decade++ {
		rule(left, y(decade), right, y(decade))
		text(left-6, y(decade)+4, "end", "black", workload.FormatTime(time.Duration(math.Pow(10, decade))))
	}
	for n, label := range []string{"0%", "90%", "99%", "99.9%", "99.99%"} {
		rule(x(float64(n)), top, x(float64(n)), bottom)
		text(x(float64(n)), bottom+18, "middle", "black", label)
	}
	colors := []string{"#0072b2", "#d55e00", "#009e73"}
	for i, samples := range curves {
		color := colors[i%len(colors)]
		text(float64(left+70*i), 42, "start", color, "━ "+o.sides[i].label)
		fmt.Fprintf(svg, `<polyline fill="none" stroke="%s" stroke-width="2" points="`, color)
		for n := 0.0; n <= nines; n += 1.0 / 16 {
			fmt.Fprintf(svg, "%.0f,%.0f ", x(n), y(decades(samples, n)))
		}
		svg.WriteString(`"/>` + "\n")
	}
}
