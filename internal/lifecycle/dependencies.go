package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/clip"
	"github.com/proviso-jobs/proviso/internal/dispatch"
	"github.com/proviso-jobs/proviso/internal/expr"
	"github.com/proviso-jobs/proviso/internal/jsontext"
)

// maxInputBytes is what Linux allows one environment variable, less this one's name.
const maxInputBytes = 128<<10 - len("PROVISO_INPUTS=\x00")

// awaitDependencies returns the first dependency that the Job waits for. One that can never succeed ends it.
func (d *Decision) awaitDependencies() (waiting *dispatch.Cause) {
	if len(d.Job.Spec.DependsOn) == 0 {
		return nil
	}
	if cycle := d.facts.Cycle(d.Job.Name); cycle != nil {
		from := slices.Index(cycle, d.Job.Name)
		way := strings.Join(slices.Concat(cycle[from:], cycle[:from+1]), " -> ")
		d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonDependencyCycle, clip.Text("its dependencies form a cycle: "+way, causeLimit))
		return nil
	}
	for _, name := range d.Job.Spec.DependsOn {
		switch dependency := d.facts.Job(string(name)); {
		case dependency == nil:
			waiting = cmp.Or(waiting, &dispatch.Cause{Reason: v1alpha1.ReasonDependencyNotFound, Message: fmt.Sprintf("waiting for Job %q to be created", name)})
		case !dependency.Status.Phase.Finished():
			waiting = cmp.Or(waiting, &dispatch.Cause{Reason: v1alpha1.ReasonWaitingForDependency, Message: fmt.Sprintf("waiting for Job %q to succeed", name)})
		case dependency.Status.Phase != v1alpha1.PhaseSucceeded:
			d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonDependencyFailed, fmt.Sprintf(
				"Job %q, which it depends on, is %s (%s): retry that, and then this one", name, dependency.Status.Phase, dependency.Status.Reason))
			return nil
		}
	}
	return waiting
}

// inputs implements expr.Inputs.
func (d *Decision) inputs() map[string]jsontext.Value {
	if d.gathered == nil {
		d.gathered = map[string]jsontext.Value{}
		for _, name := range d.Job.Spec.DependsOn {
			if dependency := d.facts.Job(string(name)); dependency != nil {
				d.gathered[string(name)] = jsontext.Decode(dependency.Status.Result)
			}
		}
	}
	return d.gathered
}

func (d *Decision) variables() *expr.Variables { return expr.NewVariables(d.Job, d.inputs) }

// skip ends a Job that has not begun, and whose skipIf says that it need not. If that cannot be told, neither
// running nor skipping is safe.
func (d *Decision) skip() {
	if d.Job.Spec.SkipIf == "" || len(d.status.Attempts) > 0 || d.status.Children != nil {
		return
	}
	var skip bool
	condition, err := expr.Condition(expr.BeforeRun, string(d.Job.Spec.SkipIf))
	if err == nil {
		skip, err = condition.Holds(d.variables().WithPayload(d.Job.Spec.Payload))
	}
	if err != nil {
		d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonInvalidSpec, clip.Text("skipIf: "+err.Error(), causeLimit))
	} else if skip {
		d.end(v1alpha1.PhaseSucceeded, v1alpha1.ReasonSkipped, "skipIf was true")
	}
}

// expressionFault finds CEL that does not compile, so that a Job does not do its work only to fail on that.
func expressionFault(spec *v1alpha1.JobSpec) (fault string) {
	try := func(field string, scope expr.Scope, text v1alpha1.Expression) {
		if text == "" || fault != "" {
			return
		}
		if _, err := expr.Compile(scope, string(text)); err != nil {
			fault = field + ": " + err.Error()
		}
	}
	try("skipIf", expr.BeforeRun, spec.SkipIf)
	if spec.ForEach != nil {
		try("forEach.items", expr.BeforeRun, spec.ForEach.Items)
		try("forEach.group", expr.PerItem, spec.ForEach.Group)
	}
	for _, next := range slices.Concat(spec.OnSuccess, spec.OnFailure) {
		try("the payload of the follow-up in "+string(next.Queue), expr.AfterRun, next.Payload)
		try("the headers of the follow-up in "+string(next.Queue), expr.AfterRun, next.Headers)
	}
	return fault
}
