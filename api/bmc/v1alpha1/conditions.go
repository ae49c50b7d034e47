package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionType names a Condition.
type ConditionType string

// A Machine has Contactable, a Job the other three, and a Task the last two.
const (
	Contactable ConditionType = "Contactable"
	Running     ConditionType = "Running"
	Completed   ConditionType = "Completed"
	Failed      ConditionType = "Failed"
)

// ShutdownRequested is a Task's record of when its power action shutdown asked the operating system.
const ShutdownRequested ConditionType = "ShutdownRequested"

// Condition is one fact about a Machine, Job or Task.
type Condition struct {
	Type   ConditionType          `json:"type"`
	Status metav1.ConditionStatus `json:"status"`
	// Reason is one word for the kind of failure.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// LastUpdateTime is when the condition last changed.
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty,omitzero"`
}

// Conditions holds at most one Condition of each type.
type Conditions []Condition

// Get returns the condition of a type, which is empty if there is none.
func (c Conditions) Get(kind ConditionType) Condition {
	for _, condition := range c {
		if condition.Type == kind {
			return condition
		}
	}
	return Condition{}
}

// IsTrue reports whether the condition of a type holds.
func (c Conditions) IsTrue(kind ConditionType) bool {
	return c.Get(kind).Status == metav1.ConditionTrue
}

// Set adds a condition or replaces that of its type. One that says the same as before keeps its time.
func (c *Conditions) Set(condition Condition) {
	condition.LastUpdateTime = metav1.Now()
	for i, old := range *c {
		if old.Type != condition.Type {
			continue
		}
		if old.Status != condition.Status || old.Reason != condition.Reason || old.Message != condition.Message {
			(*c)[i] = condition
		}
		return
	}
	*c = append(*c, condition)
}
