package drill

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const twoArrivals = "[{0s 1 2 false} {2.5s 3 4 false}]"

var traceTests = []struct {
	name string
	csv  string
	want string // a part of the printed trace or error
}{
	{
		name: "seconds, out of order",
		csv:  "time,in,out\n12.5,3,4\n10,1,2\n",
		want: twoArrivals,
	},
	{
		name: "a spreadsheet's export",
		csv:  "\ufeffTIMESTAMP,a,b\r\n2023-11-16 18:15:46.5,1,2,x\r\n\r\n2023-11-16T18:15:49Z, 3, 4",
		want: twoArrivals,
	},
	{
		name: "two zones and no header",
		csv:  "2026-01-31T10:00:00+00:00,1,2\n2026-01-31 11:00:02.5+01:00,3,4",
		want: twoArrivals,
	},
	{name: "bad tokens", csv: "t,i,o\n1,2,3\n2,x,3\n", want: "line 3: tokens must be"},
	{name: "semicolons", csv: "t;i;o\n1;2;3\n", want: "line 2: a row needs"},
	{name: "bad time", csv: "1,2,3\nsoon,2,3\n", want: "line 2: the time"},
	{name: "one instant", csv: "1,2,3\n1,2,3\n", want: "a trace needs requests at two different times"},
}

func TestReadTrace(t *testing.T) {
	for _, tt := range traceTests {
		trace, err := ReadTrace(strings.NewReader(tt.csv))
		if got := fmt.Sprint(trace, err); !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}

// Any trace that can be read can be stretched to about the rate asked for.
func FuzzReadTrace(f *testing.F) {
	for _, tt := range traceTests {
		f.Add(tt.csv)
	}
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := ReadTrace(strings.NewReader(text))
		if err != nil {
			return
		}
		arrivals := Stretch(trace, 60, time.Minute)
		most := 61 + len(trace) // The last lap is cut short, but all of its arrivals may come early in it.
		if len(arrivals) == 0 || len(arrivals) > most || arrivals[0].At != 0 {
			t.Fatalf("%v became %v", trace, arrivals)
		}
	})
}
