package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/clip"
	"github.com/proviso-jobs/proviso/internal/contract"
	"github.com/proviso-jobs/proviso/internal/expr"
	"github.com/proviso-jobs/proviso/internal/jsontext"
	"github.com/proviso-jobs/proviso/internal/runner"
	"github.com/proviso-jobs/proviso/internal/spawn"
)

const (
	// childBatch keeps one reconcile short.
	childBatch = 128
	// roomRecheck is how often a parent asks whether other jobs have made room in its queue.
	roomRecheck = time.Second
	maxGroup    = 253
)

// fannedOut reports whether a Job's children are at work.
func fannedOut(status *v1alpha1.JobStatus) bool {
	return status.Children != nil && status.Phase == v1alpha1.PhaseRunning
}

// bindsParent tells the contracts that a Job with forEach names for the whole from those for each child.
func bindsParent(spec *v1alpha1.ContractSpec) bool {
	return spec.Duration != nil || len(spec.Assert) > 0
}

// fanOut takes the place of an attempt. The children are made once this is saved.
func (d *Decision) fanOut() {
	items, err := d.items()
	if err != nil {
		d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonInvalidSpec, clip.Text("forEach.items: "+err.Error(), causeLimit))
		return
	}
	next := &v1alpha1.Children{Total: int32(len(items))}
	if last := d.status.Children; last != nil {
		next.Round = last.Round + 1
	}
	d.status.Children, d.status.Phase, d.status.StartedAt, d.status.Result = next, v1alpha1.PhaseRunning, stamp(d.now), nil
	d.status.Used.Starts, d.Urgent = 1, true
	d.sayChildren()
}

func (d *Decision) items() ([]jsontext.Value, error) {
	forEach := d.Job.Spec.ForEach
	if forEach.Items == "" {
		items := make([]jsontext.Value, forEach.Count)
		for i := range items {
			items[i] = int64(i)
		}
		return items, nil
	}
	value, err := expr.Value(expr.BeforeRun, string(forEach.Items), d.variables())
	items, isList := value.([]jsontext.Value)
	switch {
	case err != nil || !isList:
		return nil, cmp.Or(err, errors.New("it must give a list"))
	case len(items) > v1alpha1.MaxChildren:
		return nil, fmt.Errorf("it gives %d items, and the limit is %d", len(items), v1alpha1.MaxChildren)
	}
	return items, nil
}

// followChildren is for a Job that has fanned out.
func (d *Decision) followChildren() {
	counts := d.status.Children
	children, lastEnd := d.countChildren()
	missing := d.resolve()
	switch {
	case counts.Active == 0 && (counts.Stop != nil || counts.Succeeded+counts.Failed == counts.Total && missing == nil):
		d.gatherChildren(children, lastEnd)
		return
	case counts.Stop != nil:
		d.stopChildren(counts.Stop)
		return
	}

	d.sayChildren()
	d.wakeAtDeadlines(d.contracts, 0)
	switch stop := d.judge(d.contracts, &contract.Subject{Until: d.now}); {
	case stop != nil:
		d.stopChildren(stop)
	case missing != nil:
		d.say(missing.Reason, missing.Message)
		d.reached(d.now.Add(roomRecheck))
	case !d.Job.Spec.Suspend && counts.Active+counts.Succeeded+counts.Failed < counts.Total:
		d.makeChildren(children)
	}
}

// countChildren returns the children by index, and the latest time at which the process of one ended.
func (d *Decision) countChildren() (children []*v1alpha1.Job, lastEnd time.Time) {
	counts := d.status.Children
	children, lastEnd = make([]*v1alpha1.Job, counts.Total), d.status.StartedAt.Time
	counts.Active, counts.Succeeded, counts.Failed = 0, 0, 0
	for _, member := range d.facts.Members(d.Job.UID) {
		if member.Origin.Role != spawn.Child || member.Origin.Index < 0 || member.Origin.Index >= len(children) {
			continue
		}
		children[member.Origin.Index] = member.Job
		switch status := &member.Status; {
		case status.Phase == v1alpha1.PhaseSucceeded:
			counts.Succeeded++
		case status.Phase.Finished() && (status.Round >= counts.Round || counts.Stop != nil):
			counts.Failed++
		default: // also one from an earlier round, which is about to reopen
			counts.Active++
		}
		if last := member.Status.LastAttempt(); last != nil && last.FinishedAt.After(lastEnd) {
			lastEnd = last.FinishedAt.Time
		}
	}
	return children, lastEnd
}

func (d *Decision) sayChildren() {
	counts := d.status.Children
	d.say(v1alpha1.ReasonRunning, fmt.Sprintf("%d of %d children have ended", counts.Succeeded+counts.Failed, counts.Total))
}

func (d *Decision) stopChildren(stop *v1alpha1.Stop) {
	if stop.At.IsZero() {
		stop.At, d.Urgent = stamp(d.now), true
	}
	d.status.Children.Stop, d.Spawn = stop, nil
	d.say(v1alpha1.ReasonStopping, "cancelling its children: "+stop.Message)
}

// makeChildren asks for as many of the missing children as the queue has room for.
func (d *Decision) makeChildren(children []*v1alpha1.Job) {
	room := min(childBatch, d.facts.Room(d.Job.CurrentQueue()))
	d.reached(d.now.Add(roomRecheck))
	if room <= 0 {
		return
	}
	items, err := d.items()
	if err != nil || len(items) != len(children) {
		d.stopChildren(&v1alpha1.Stop{Cause: v1alpha1.StopCancel, Message: "forEach.items no longer gives the list that it began with"})
		return
	}

	parent, variables := &d.Job.Spec, d.variables()
	template := v1alpha1.JobSpec{
		Queue: parent.Queue, Work: parent.Work, Headers: parent.Headers, DependsOn: parent.DependsOn,
		Priority: parent.Priority, Group: parent.Group, Locks: parent.Locks,
		Contracts: slices.DeleteFunc(slices.Clone(parent.Contracts), func(name v1alpha1.ContractName) bool {
			found := d.facts.Contract(name)
			return found != nil && bindsParent(&found.Spec)
		}),
	}
	template.Sequel = v1alpha1.Sequel{}
	for i, item := range items {
		if children[i] != nil {
			continue
		}
		origin := spawn.Origin{Role: spawn.Child, Key: "child/" + strconv.Itoa(i), Index: i, Depth: d.origin.Depth}
		spec, err := childOf(template, parent.ForEach, item, variables)
		if err != nil {
			spec, origin.Fault = template, clip.Text(fmt.Sprintf("item %d: %v", i, err), causeLimit)
		}
		if d.Spawn = append(d.Spawn, spawn.New(d.Job, origin, v1alpha1.JobTemplate{Spec: spec})); len(d.Spawn) >= room {
			return
		}
	}
}

func childOf(spec v1alpha1.JobSpec, forEach *v1alpha1.ForEach, item jsontext.Value, variables *expr.Variables) (v1alpha1.JobSpec, error) {
	spec.Payload = jsontext.Store(item)
	if fault := specFault(&spec); fault != "" {
		return spec, errors.New(fault)
	}
	if forEach.Group != "" {
		group, err := expr.Value(expr.PerItem, string(forEach.Group), variables.WithItem(item))
		if err != nil {
			return spec, fmt.Errorf("forEach.group: %w", err)
		}
		if spec.Group = jsontext.Text(group); len(spec.Group) > maxGroup {
			return spec, fmt.Errorf("forEach.group gives more than %d bytes", maxGroup)
		}
	}
	return spec, nil
}

// gatherChildren ends a Job whose children have all ended.
func (d *Decision) gatherChildren(children []*v1alpha1.Job, lastEnd time.Time) {
	counts, stop, contracts := d.status.Children, d.status.Children.Stop, d.contracts
	counts.Stop, d.status.Phase, d.Urgent = nil, v1alpha1.PhasePending, true
	done := counts.Succeeded == counts.Total
	if done && d.withdrawLateness(contracts, 0, lastEnd) {
		stop = nil
	}
	if stop != nil && (!done || stop.Cause == v1alpha1.StopHalt) {
		d.carryOut(stop)
		return
	}
	if stop != nil { // lateness has been judged, and finished work is not repeated or thrown away for it
		contracts = slices.DeleteFunc(contracts, func(bound v1alpha1.BoundContract) bool { return bound.Spec.Duration != nil })
	}

	outcome := &runner.Outcome{Reason: v1alpha1.AttemptError}
	var note string
	if done {
		outcome.Reason, note = v1alpha1.AttemptSucceeded, d.listResults(children)
	}
	switch stop := d.judge(contracts, &contract.Subject{Until: lastEnd, Outcome: outcome}); {
	case stop != nil:
		d.carryOut(stop)
	case done:
		d.end(v1alpha1.PhaseSucceeded, v1alpha1.ReasonSucceeded, note)
	default:
		first := children[slices.IndexFunc(children, func(child *v1alpha1.Job) bool { return child.Status.Phase != v1alpha1.PhaseSucceeded })]
		d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonChildrenFailed, fmt.Sprintf("%d of %d children failed, and a Retry request reruns only those; the first is Job %s: %s",
			counts.Failed, counts.Total, first.Name, clip.Text(first.Status.Message, causeLimit)))
	}
}

// listResults makes the children's results the Job's own, or says why not.
func (d *Decision) listResults(children []*v1alpha1.Job) (note string) {
	results, size := make([]jsontext.Value, len(children)), len("[")
	for i, child := range children {
		if size += len(jsontext.Payload(child.Status.Result)) + len(","); size > v1alpha1.MaxPayloadBytes {
			return fmt.Sprintf("it has no result, as those of its children come to more than %d bytes", v1alpha1.MaxPayloadBytes)
		}
		results[i] = jsontext.Decode(child.Status.Result)
	}
	d.status.Result = jsontext.Store(results)
	return ""
}
