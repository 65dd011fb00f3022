package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/batch"
)

// declareSheet declares the flags of weir batch that are for spreadsheets.
func (f *batchFlags) declareSheet(cmd *cobra.Command) {
	set := cmd.Flags()
	sheet := &f.job.Sheet
	set.StringVar(&sheet.Prompt, "prompt", "", "for CSV or TSV, the `template` of a row's prompt: {column} is its cell, and {{ and }} are braces")
	set.StringVar(&sheet.System, "system", "", "with --prompt, the `template` of the system prompt")
	set.StringVar(&sheet.Model, "model", "", "with --prompt, the `name` of the model or route")
	set.StringVar(&sheet.Table, "table", "", "with --prompt, the CSV `file` to write the rows to, with their answers")
}

// resolveSheet checks that the flags suit the kind of input, and gives a table without an output one beside it.
func (f *batchFlags) resolveSheet(cmd *cobra.Command, input string) error {
	sheet := f.job.Sheet
	if sheet == (batch.Sheet{}) && !cmd.Flags().Changed("prompt") {
		return nil
	}
	switch {
	case batch.IsJSONName(input):
		return fmt.Errorf("--prompt, --system, --model and --table are for CSV and TSV; each line of %s holds a whole request", input)
	case sheet.Prompt == "":
		return errors.New("a spreadsheet needs --prompt, as in --prompt 'Summarise: {column}'")
	case sheet.Model == "":
		return errors.New("--prompt needs --model")
	case cmd.Flags().Changed("url"):
		return errors.New("--url is for JSON Lines; a spreadsheet's rows are chat requests, which are translated for any model")
	case batch.IsSheetName(f.job.Output):
		return fmt.Errorf("--output is written as JSON Lines; for a spreadsheet, use --table %s", f.job.Output)
	case f.job.Output == "" && sheet.Table == "" && !f.dryRun:
		return errors.New("--table or --output is required")
	}
	if f.job.Output == "" && sheet.Table != "" {
		f.job.Output = sheet.Table + ".jsonl"
	}
	return nil
}
