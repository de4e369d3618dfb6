package main

import (
	"log"
	"time"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
)

// sample is the state of things after one round.
type sample struct{ rate, managerMiB, agentMiB, etcdMiB float64 }

// steady runs a warm queue flat out for ten minutes under the default retention. It compares the last third
// with the middle third, as the first is spent filling up to what retention and etcd keep.
func (b *bench) steady() {
	namespace := b.namespace()
	b.warmQueue(namespace, "warm", warmWorkers, "")
	generated := provisoJobs(warmName+", pruned", "warm", func(job *v1alpha1.Job) { job.GenerateName = "job-" })
	round := load{"Ten minutes", namespace, scaled(4000), 4 * warmWorkers}

	var samples []sample
	var latencies []time.Duration
	before, started := b.readMeters(), time.Now()
	for span := time.Duration(scaled(600)) * time.Second; time.Since(started) < span || len(samples) < 3; {
		roundStarted := time.Now()
		latencies = append(latencies, b.drive(generated, round)...)
		samples = append(samples, sample{
			float64(round.count) / time.Since(roundStarted).Seconds(), residentMiB("manager"), residentMiB("agent"),
			etcdGauge("etcd_mvcc_db_total_size_in_use_in_bytes") / mebibyte,
		})
		log.Printf("%+.1f", samples[len(samples)-1])
	}
	b.addRow(generated, round, latencies, time.Since(started), before)

	third := len(samples) / 3
	compare := func(what, target, unit string, of func(sample) float64, met func(ratio float64) bool) {
		mean := func(part []sample) (sum float64) {
			for _, s := range part {
				sum += of(s) / float64(len(part))
			}
			return sum
		}
		middle, last := mean(samples[third:2*third]), mean(samples[len(samples)-third:])
		b.find("Ten minutes: "+what+", middle and last third", target, met(last/middle), "%.0f and %.0f %s", middle, last, unit)
	}
	flat := func(ratio float64) bool { return ratio < 1.15 }
	compare("rate", "steady", "jobs/s", func(s sample) float64 { return s.rate }, func(ratio float64) bool { return ratio > 0.85 })
	compare("manager", "flat", "MiB", func(s sample) float64 { return s.managerMiB }, flat)
	compare("agent", "flat", "MiB", func(s sample) float64 { return s.agentMiB }, flat)
	compare("etcd in use", "bounded", "MiB", func(s sample) float64 { return s.etcdMiB }, flat)
}
