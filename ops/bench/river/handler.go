package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/riverqueue/river"
)

type successor struct {
	job       job
	committed chan struct{}
}

type handler struct {
	river.WorkerDefaults[job]
	act        func(item int) error
	successors chan successor
	lock       sync.Mutex
	ran        []int
}

func newHandler() *handler {
	act := func(int) error { return nil }
	switch order.Workload {
	case "sql":
		act = inserter()
	case "http":
		act = poster()
	}
	return &handler{act: act, successors: make(chan successor, order.Concurrency)}
}

// pgx prepares a statement on first use.
func inserter() func(int) error {
	pool := connect(order.Pool)
	return func(item int) error {
		_, err := pool.Exec(ctx, order.Target, strconv.Itoa(item), item)
		return err
	}
}

func poster() func(int) error {
	web := http.Client{Transport: &http.Transport{MaxConnsPerHost: order.Pool, MaxIdleConnsPerHost: order.Pool}}
	return func(item int) error {
		body := must(json.Marshal(map[string]any{"key": strconv.Itoa(item), "env": map[string]int{"n": item}}))
		reply, err := web.Post(order.Target, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return errors.New(reply.Status)
		}
		_, err = io.Copy(io.Discard, reply.Body)
		return err
	}
}

func (h *handler) Work(_ context.Context, fetched *river.Job[job]) error {
	if order.Workload == "latency" {
		report("ran", now(), nil)
		return nil
	}
	args := fetched.Args
	if err := h.act(args.Item); err != nil {
		return err
	}
	h.lock.Lock()
	h.ran = append(h.ran, args.Item, args.Step)
	h.lock.Unlock()
	// The successor commits before its job completes: a crash can repeat a step, not lose one.
	if args.Step++; args.Step < args.Steps {
		committed := make(chan struct{})
		h.successors <- successor{args, committed}
		<-committed
	}
	return nil
}

// insertSuccessors merges all the successors that wait into one insert.
func (h *handler) insertSuccessors(queue *client) {
	for first := range h.successors {
		waiting := []successor{first}
		jobs := []job{first.job}
		for range len(h.successors) {
			next := <-h.successors
			waiting = append(waiting, next)
			jobs = append(jobs, next.job)
		}
		enqueue(queue, jobs)
		for _, next := range waiting {
			close(next.committed)
		}
	}
}

func (h *handler) reportProgress() {
	for range time.Tick(10 * time.Millisecond) {
		h.lock.Lock()
		ran := h.ran
		h.ran = nil
		h.lock.Unlock()
		if len(ran) > 0 {
			report("ran", now(), ran)
		}
	}
}
