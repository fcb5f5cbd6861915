// River's side of the protocol in ../program.ts.
package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/sys/unix"
)

var order struct {
	Role, URL, Workload, Target string
	Concurrency, Batch, Pool    int
}

var (
	ctx     = context.Background()
	input   = json.NewDecoder(os.Stdin)
	reports = os.NewFile(3, "reports")
)

type client = river.Client[pgx.Tx]

type job struct {
	Item  int `json:"item"`
	Step  int `json:"step"`
	Steps int `json:"steps"`
}

func (job) Kind() string { return "step" }

type row struct {
	Key string `json:"key" river:"unique"`
	N   string `json:"n"`
}

func (row) Kind() string { return "row" }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func now() float64 {
	var at unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &at))
	return float64(at.Nano()) / 1e6
}

func report(event string, at float64, jobs []int) {
	check(json.NewEncoder(reports).Encode(map[string]any{"event": event, "at": at, "jobs": jobs}))
}

func connect(connections int) *pgxpool.Pool {
	config := must(pgxpool.ParseConfig(order.URL))
	config.MaxConns = int32(connections)
	return must(pgxpool.NewWithConfig(ctx, config))
}

func newClient(config river.Config) *client {
	config.FetchCooldown = river.FetchCooldownMin
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return must(river.NewClient(riverpgxv5.New(connect(10)), &config))
}

// enqueue uses COPY for more than one job.
func enqueue(queue *client, jobs []job) {
	if len(jobs) == 1 {
		must(queue.Insert(ctx, jobs[0], nil))
		return
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, args := range jobs {
		params[i].Args = args
	}
	must(queue.InsertManyFast(ctx, params))
}

func produce() {
	migrator := must(rivermigrate.New(riverpgxv5.New(connect(1)), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))
	must(migrator.Migrate(ctx, rivermigrate.DirectionUp, nil))
	queue := newClient(river.Config{})
	report("ready", now(), nil)
	var jobs []job
	for input.Decode(&jobs) == nil {
		began := now()
		enqueue(queue, jobs)
		report("enqueued", began, nil)
	}
}

// submit avoids InsertManyFast, which fails on a key that exists where the other peers carry on.
func submit() {
	queue := newClient(river.Config{})
	lines := must(csv.NewReader(must(os.Open(order.Target))).ReadAll())[1:]
	unique := &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
	batches := make(chan [][]string)
	var lanes sync.WaitGroup
	for range order.Concurrency {
		lanes.Go(func() {
			for batch := range batches {
				params := make([]river.InsertManyParams, len(batch))
				for i, line := range batch {
					params[i] = river.InsertManyParams{Args: row{line[0], line[1]}, InsertOpts: unique}
				}
				must(queue.InsertMany(ctx, params))
			}
		})
	}
	for batch := range slices.Chunk(lines, order.Batch) {
		batches <- batch
	}
	close(batches)
	lanes.Wait()
	report("enqueued", now(), nil)
}

func work() {
	handler := newHandler()
	workers := river.NewWorkers()
	river.AddWorker(workers, handler)
	queue := newClient(river.Config{
		FetchPollInterval: 20 * time.Millisecond,
		JobTimeout:        -1,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: order.Concurrency}},
		Workers:           workers,
	})
	go handler.insertSuccessors(queue)
	go handler.reportProgress()
	check(queue.Start(ctx))
	report("ready", now(), nil)
	for input.More() {
		check(input.Decode(new(any)))
	}
}

func main() {
	check(json.Unmarshal([]byte(os.Getenv("BENCH_ORDER")), &order))
	debug.SetGCPercent(400)
	report("loaded", now(), nil)
	check(input.Decode(new(string)))
	map[string]func(){"produce": produce, "work": work, "submit": submit}[order.Role]()
}
