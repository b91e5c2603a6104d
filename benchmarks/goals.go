package main

// The titles of the tables that compare.
const (
	versusPlain     = "× plain port"
	versusOwn       = "× own column"
	versusComparing = "× plain port that compares first"
	versusSingles   = "× the plugin's single upserts"
	versusSmall     = "× the time at 100,000"
)

// A goal is the least or the most that a figure should be. The zero goal is none.
type goal struct{ least, most float64 }

// floors holds the least that each ratio should be, by table and row.
var floors = map[string]map[string]float64{
	versusPlain: {
		"Batcher, 16 workers, create":    2.5,
		"Batcher, 16 workers, update":    2.5,
		"Batcher, 64 workers, create":    6,
		"Batcher, 64 workers, update":    6,
		"single create":                  1,
		"single update":                  1,
		"single upsert, nothing changed": 6,
		"resolve one":                    1.7,
		"resolve 500":                    2,
		"batch create":                   35,
		"batch update":                   40,
		"batch, nothing changed":         60,
		"batch delete":                   20,
		"batch claim":                    20,
		"whole sweep, nothing changed":   20,
		"relations, new":                 20,
		"relations, nothing changed":     50,
		"60 columns, batch update":       20,
		"orphan scan":                    3,
	},
	versusOwn: {
		"batch create":           0.5,
		"batch update":           0.7,
		"batch, nothing changed": 1.2,
	},
	versusSingles: {
		"ContinueOnError, 30% bad": 1,
	},
	farAway + ", " + versusPlain: {
		"Batcher, 64 workers, create": 4,
		"Batcher, 64 workers, update": 4,
	},
}

// maxGrowth is how many times longer a record may take in a table ten times the size.
const maxGrowth = 1.5

func goalOf(title, row string) goal {
	if title == versusSmall {
		return goal{most: maxGrowth}
	}
	return goal{least: floors[title][row]}
}

func (g goal) missedBy(value float64) bool { return value < g.least || g.most > 0 && value > g.most }

func (g goal) String() string {
	switch {
	case g.most > 0:
		return "≤ " + format(g.most)
	case g.least > 0:
		return format(g.least)
	}
	return ""
}
