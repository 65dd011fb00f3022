package schedule

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/internal/testenv"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first seed, which picks the traffic, the network's delays and the clients' jitter")
	seeds      = flag.Uint64("seeds", 1, "how many seeds to run")
	printTable = flag.Bool("table", false, "print the table of means over the seeds")
	// The flag is not called trace, because go test has a flag of that name.
	traceFile = flag.String("replay", "", "a CSV `file` to replay in place of a generated trace")
)

const generatedRows = 20_000

const tableHeader = `| Traffic | Answered, % | Median delay, s | p95 delay, s | Billed in vain, % | Standard |
|---|---|---|---|---|---|`

// TestStandards holds every row to its standard at each seed.
func TestStandards(t *testing.T) {
	testenv.Simulation(t)
	trace := loadTrace(t)
	if *printTable {
		fmt.Println(tableHeader)
	}
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			var sdkRuns, weirRuns []figures
			misses := 0
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				s := r.scene(newSource(trace, seed))
				sdk := play(t, s, plainSDK, seed)
				weir := play(t, s, throughWeir, seed)
				sdkRuns = append(sdkRuns, sdk)
				weirRuns = append(weirRuns, weir)
				t.Logf("seed %d: SDK: %v; Weir: %v", seed, sdk, weir)
				if broken := r.standard.broken(sdk, weir); broken != nil {
					misses++
					t.Errorf("seed %d misses %q", seed, broken)
				}
			}
			if *printTable {
				fmt.Println(tableLine(r, average(sdkRuns), average(weirRuns), misses))
			}
		})
	}
}

func loadTrace(t *testing.T) []drill.Arrival {
	if *traceFile == "" {
		return drill.GenerateTrace(generatedRows, 1)
	}
	f, err := os.Open(*traceFile)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	trace, err := drill.ReadTrace(f)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

// tableLine returns a row in Markdown. Each cell has the SDK's figure and then Weir's.
func tableLine(r row, sdk, weir figures, misses int) string {
	cell := func(sdk, weir float64) string { return fmt.Sprintf("%.1f / **%.1f**", sdk, weir) }
	verdict := r.standard.name
	if r.standard.name == keepsPace.name {
		verdict += ", " + cell(sdk.pace, weir.pace) + " a second"
	}
	if misses > 0 {
		verdict += fmt.Sprintf(": missed at %d of %d seeds", misses, *seeds)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", r.name,
		cell(sdk.answered, weir.answered), cell(sdk.median, weir.median),
		cell(sdk.p95, weir.p95), cell(sdk.inVain, weir.inVain), verdict)
}
