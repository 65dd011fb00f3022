package main

import (
	"context"
	"sync"
)

// inBackground runs task on a goroutine of its own. The function that it returns ends the task's
// context, and waits for the task to return.
func inBackground(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { task(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}
