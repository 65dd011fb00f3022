// Overhead measures what the gateway costs, beside two proxies that read nothing of what they relay: nginx,
// and the least that can be written with net/http. It needs Linux and nginx. `make overhead` runs it.
//
// Each proxy is a process of its own on loopback, so its CPU time and memory are known apart from those
// of the load and the provider, which run here. Times depend on the machine and on what else it is doing.
// So the proxies take turns, and each is compared with nginx's turn in the same round.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options say what to measure, and for how long.
type options struct {
	weir     string
	baseline string
	rows     []string
	rounds   int
	turn     time.Duration
	streams  int
}

const memoryRow = "memory"

func main() {
	var err error
	if isRelay() {
		err = serveRelay(os.Args[2], os.Args[3])
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, readFlags(), os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "overhead:", err)
		os.Exit(1)
	}
}

func readFlags() options {
	var o options
	flag.StringVar(&o.weir, "weir", "./weir", "the built gateway")
	flag.StringVar(&o.baseline, "baseline", "", "an earlier build, to measure beside it")
	flag.IntVar(&o.rounds, "rounds", 5, "how many turns each proxy gets for a row of CPU time")
	flag.DurationVar(&o.turn, "turn", 2*time.Second, "the length of a turn")
	flag.IntVar(&o.streams, "streams", 2000, "how many streams are open when memory is measured")
	rows := flag.String("rows", "small,large,stream,memory", "which rows to measure")
	flag.Parse()
	o.rows = strings.Split(*rows, ",")
	return o
}

// run prints a table with a column for each proxy, a row at a time.
func run(ctx context.Context, o options, out io.Writer) error {
	if o.rounds < 1 || o.streams < 1 || o.turn <= 0 {
		return errors.New("-rounds, -streams and -turn must be above zero")
	}
	for _, row := range o.rows {
		if _, ok := workloads[row]; !ok && row != memoryRow {
			return fmt.Errorf("there is no row %q: choose from small, large, stream and memory", row)
		}
	}
	proxies := []proxy{nginx(), bareRelay(), gateway("weir", o.weir)}
	if o.baseline != "" {
		proxies = append(proxies, gateway("baseline", o.baseline))
	}

	var names []string
	for _, p := range proxies {
		names = append(names, p.name)
	}
	printRow(out, "", names)
	for _, row := range o.rows {
		var cells []string
		var err error
		if row == memoryRow {
			cells, err = compareMemory(ctx, proxies, o.streams)
		} else {
			cells, err = compareCPU(ctx, proxies, workloads[row], o)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", row, err)
		}
		printRow(out, row, cells)
	}
	return nil
}

func printRow(out io.Writer, name string, cells []string) {
	var line strings.Builder
	fmt.Fprintf(&line, "%-8s", name)
	for _, cell := range cells {
		fmt.Fprintf(&line, "%-30s", cell)
	}
	fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
}

// compareCPU describes each proxy's CPU time for a request: the median, and the median and range of its
// ratios to the first proxy's.
func compareCPU(ctx context.Context, proxies []proxy, w workload, o options) ([]string, error) {
	upstream := newProvider(w.answer)
	defer upstream.Close()
	var running []*process
	for _, p := range proxies {
		started, err := p.start(ctx, upstream.Listener.Addr().String())
		if err != nil {
			return nil, err
		}
		defer started.stop()
		running = append(running, started)
		// A short turn that is not counted opens the connections and grows the heap.
		if _, err := cpuPerRequest(ctx, started, w, o.turn/4); err != nil {
			return nil, err
		}
	}

	micros := make([][]float64, len(running))
	ratios := make([][]float64, len(running))
	for round := range o.rounds {
		for i, p := range running {
			cpu, err := cpuPerRequest(ctx, p, w, o.turn)
			if err != nil {
				return nil, err
			}
			micros[i] = append(micros[i], float64(cpu)/float64(time.Microsecond))
			ratios[i] = append(ratios[i], micros[i][round]/micros[0][round])
		}
	}

	cells := []string{fmt.Sprintf("%.0f µs", median(micros[0]))}
	for i := 1; i < len(running); i++ {
		r := ratios[i]
		cells = append(cells, fmt.Sprintf("%.0f µs %.2fx (%.2f-%.2f)", median(micros[i]), median(r), slices.Min(r), slices.Max(r)))
	}
	return cells, nil
}

// compareMemory describes what each proxy holds for an open stream, and when it is idle.
func compareMemory(ctx context.Context, proxies []proxy, streams int) ([]string, error) {
	var cells []string
	for _, p := range proxies {
		idle, busy, err := residentWithStreams(ctx, p, streams)
		if err != nil {
			return nil, err
		}
		each := float64(busy-idle) / float64(streams)
		cells = append(cells, fmt.Sprintf("%.0f KB each, %d MB idle", each/(1<<10), idle>>20))
	}
	return cells, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return (sorted[last/2] + sorted[(last+1)/2]) / 2
}
