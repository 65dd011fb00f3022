package spend

import "testing"

func TestGauge(t *testing.T) {
	steps := []struct {
		reading Reading
		level   int
		news    bool
	}{
		{Reading{Period: "may", Limit: 100, Spent: 79}, 0, false},
		{Reading{Period: "may", Limit: 100, Spent: 79, Refused: 50}, 0, false},
		{Reading{Period: "may", Limit: 100, Spent: 80}, 80, true},
		{Reading{Period: "may", Limit: 100, Spent: 85}, 80, false},
		{Reading{Period: "may", Limit: 100, Spent: 85, Refused: 16}, 100, true},
		{Reading{Period: "may", Limit: 100, Spent: 86}, 100, false},
		{Reading{Period: "may", Limit: 105, Spent: 86}, 80, true},
		{Reading{Period: "june", Limit: 105}, 0, true},
	}
	var g Gauge
	for _, step := range steps {
		level := g.Level(step.reading)
		if news := g.IsNews(level); level != step.level || news != step.news {
			t.Errorf("%+v: level %d, news %v", step, level, news)
		}
	}
}
