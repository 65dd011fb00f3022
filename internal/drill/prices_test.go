package drill

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestADrillHasTheRealProvidersPrices(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prices.json")
	const list = `{"anthropic/m":{"input_cost_per_token":3e-6,"output_cost_per_token":15e-6}}`
	if err := os.WriteFile(path, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	plan := Plan{Only: Names()[:1]}
	listed := run(t, plan, fmt.Sprintf("prices: {file: %q}\nmodels: {m: {provider: q}}", path)).Drills[0].With
	typed := run(t, plan, "models: {m: {provider: q, price: {input: 3, output: 15}}}").Drills[0].With
	if listed.Unpriced || listed.Cost == 0 || listed.Cost != typed.Cost {
		t.Errorf("it costs %v by the list, and %v by the model's own price", listed.Cost, typed.Cost)
	}
}
