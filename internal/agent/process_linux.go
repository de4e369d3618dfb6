package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proviso-jobs/proviso/internal/output"
)

// startErrorCode is the exit code that container runtimes report for a process that never started.
const startErrorCode = 128

// process is one job, from its start until the host is clean again.
type process struct {
	startedAt time.Time
	grace     time.Duration
	// done is closed once exit is final.
	done chan struct{}
	exit Exit

	mu sync.Mutex
	// pid is zero once there is nothing left to signal.
	pid    int
	timers []*time.Timer
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// start never fails: a process that cannot be started has ended, with the cause in its Exit.
func (h *host) start(given Assignment) *process {
	p := &process{grace: given.Grace, done: make(chan struct{})}
	scanner, err := output.NewScanner(given.Watches)
	var pipe *os.File
	if err == nil {
		pipe, err = h.spawn(p, given)
	}
	if err != nil {
		p.exit = Exit{At: time.Now(), Code: startErrorCode, StartError: err.Error()}
		close(p.done)
		return p
	}
	if given.Timeout > 0 {
		p.mu.Lock()
		p.timers = append(p.timers, time.AfterFunc(given.Timeout, func() { p.interrupt(ByTimeout) }))
		p.mu.Unlock()
	}
	go h.supervise(p, given.Title, pipe, scanner)
	return p
}

// spawn returns the job's output. Standard output and error share one pipe, because the kubelet keeps no
// order between the two and the markers could not enclose both.
func (h *host) spawn(p *process, given Assignment) (*os.File, error) {
	argv, env := h.env.Resolve(given.Argv, append([]Variable{{Name: "PROVISO_RESULT", Value: h.resultPath}}, given.Env...))
	if len(argv) == 0 {
		return nil, errors.New("there is no command")
	}
	environ := make([]string, 0, len(env))
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	if err := os.Setenv("PATH", env["PATH"]); err != nil { // LookPath takes it from nowhere else
		return nil, err
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return nil, err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer write.Close()
	p.pid, err = syscall.ForkExec(program, argv, &syscall.ProcAttr{
		Dir: h.workDir, Env: environ, Files: []uintptr{os.Stdin.Fd(), write.Fd(), write.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("exec %s: %w", program, err), read.Close())
	}
	p.startedAt = time.Now()
	return read, nil
}

func (h *host) supervise(p *process, title string, pipe *os.File, scanner *output.Scanner) {
	defer close(p.done)
	defer pipe.Close()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		fmt.Fprintf(h.log, "--- proviso: begin %s\n", title)
		// It ends with the last writer, or at the deadline. As a File, the pipe would bring a buffer of its own.
		_, _ = io.CopyBuffer(io.MultiWriter(scanner, h.log), struct{ io.Reader }{pipe}, h.buffer[:])
	}()

	p.wait()
	if !sweep() {
		p.exit.Spent = true
		close(h.poisoned)
		_ = pipe.SetReadDeadline(time.Now())
	}
	<-copied
	if scanner.InLine() {
		fmt.Fprintln(h.log)
	}
	fmt.Fprintf(h.log, "--- proviso: end %s\n", title)

	p.exit.Output, p.exit.OOMKilled = scanner.Report(), h.sawOOMKill()
	var err error
	if p.exit.Result, err = h.readResult(); err != nil {
		p.exit.ResultError = err.Error()
	}
	if err := h.reset(); err != nil {
		fmt.Fprintf(h.log, "--- proviso: retiring, because the scratch space cannot be emptied: %.500v\n", err)
		p.exit.Spent = true
	}
	p.exit.Spent = p.exit.Spent || p.exit.OOMKilled || p.exit.Interruption == ByKubelet
}

// wait reaps children until the job's first process is among them.
func (p *process) wait() {
	var status unix.WaitStatus
	for pid := 0; pid != p.pid; {
		pid, _ = unix.Wait4(-1, &status, 0, nil) // with a child alive, only a signal makes it fail
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pid, p.exit.At, p.exit.Code = 0, time.Now(), int32(status.ExitStatus())
	if status.Signaled() {
		p.exit.Code = 128 + int32(status.Signal())
	}
	for _, timer := range p.timers {
		timer.Stop()
	}
}

// interrupt signals the first process alone, as the kubelet does. The rest go when it has.
func (p *process) interrupt(by Interruption) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pid == 0 || p.exit.Interruption != "" {
		return
	}
	p.exit.Interruption = by
	_ = unix.Kill(p.pid, unix.SIGTERM) // it may just have ended
	p.timers = append(p.timers, time.AfterFunc(p.grace, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.pid != 0 {
			_ = unix.Kill(p.pid, unix.SIGKILL)
		}
	}))
}
