package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/config"
)

var update = flag.Bool("update", false, "add what is new to api.txt")

// api.txt is all that users can have written against, apart from paths and headers, which have tests of their
// own. Lines are added to it, and never changed or taken away.
func TestTheAPIHasNotBroken(t *testing.T) {
	current := slices.Concat(keyLines(reflect.TypeFor[config.File](), ""), commandLines())
	for _, dir := range []string{".", "weirtest", "weirredis", "weirprom", "weirotel", "weiraws", "weirgcp", "weirazure"} {
		current = append(current, packageLines(t, filepath.Join("../..", dir))...)
	}
	slices.Sort(current)

	const path = "../../api.txt"
	text, _ := os.ReadFile(path)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("this has been changed or taken away: %s", line)
		}
	}
	if t.Failed() || len(current) == len(promised) {
		return
	}
	if !*update {
		t.Fatal("the API has grown; if that is meant to last, run make generate")
	}
	if err := os.WriteFile(path, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// keyLines returns a line for each key of the configuration file, at or below the one at path.
func keyLines(t reflect.Type, path string) []string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keyLines(t.Elem(), path)
	case reflect.Map:
		return keyLines(t.Elem(), path+".*")
	case reflect.Struct:
		var lines []string
		for _, field := range reflect.VisibleFields(t) {
			key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			if key != "" && key != "-" {
				lines = append(lines, keyLines(field.Type, path+"."+key)...)
			}
		}
		return lines
	default:
		return []string{"key " + strings.TrimPrefix(path, ".")}
	}
}

// commandLines returns a line for each command, and for each of its flags.
func commandLines() []string {
	var lines []string
	for _, cmd := range rootCommand().Commands() {
		lines = append(lines, "command "+cmd.Name())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			line := fmt.Sprintf("command %s --%s %s %s", cmd.Name(), f.Name, f.Value.Type(), f.Shorthand)
			lines = append(lines, strings.TrimSpace(line))
		})
	}
	return lines
}

// packageLines returns a line for each thing that the package in dir exports.
func packageLines(t *testing.T, dir string) []string {
	var lines []string
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range exportLines(file) {
			lines = append(lines, file.Name.Name+" "+line)
		}
	}
	return lines
}

func exportLines(file *ast.File) []string {
	var lines []string
	ast.FileExports(file) // This trims the file to what is exported.
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			lines = append(lines, funcLines(n)...)
		case *ast.ValueSpec:
			lines = append(lines, valueLines(n)...)
		case *ast.TypeSpec:
			lines = append(lines, typeLines(n)...)
		default:
			return true
		}
		return false
	})
	return lines
}

// funcLines returns one line, or none for a method of an unexported type.
func funcLines(f *ast.FuncDecl) []string {
	if f.Recv == nil {
		return []string{"func " + f.Name.Name + signature(f.Type)}
	}
	receiver := types.ExprString(f.Recv.List[0].Type)
	if !ast.IsExported(strings.TrimPrefix(receiver, "*")) {
		return nil
	}
	return []string{"method (" + receiver + ") " + f.Name.Name + signature(f.Type)}
}

func valueLines(spec *ast.ValueSpec) []string {
	var lines []string
	for i, name := range spec.Names {
		line := "value " + name.Name
		if spec.Type != nil && i < len(spec.Values) {
			line += " " + types.ExprString(spec.Type) + " = " + types.ExprString(spec.Values[i])
		}
		lines = append(lines, line)
	}
	return lines
}

func typeLines(spec *ast.TypeSpec) []string {
	typeName := spec.Name.Name
	s, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return []string{"type " + typeName + " " + types.ExprString(spec.Type)}
	}
	lines := []string{"type " + typeName + " struct"}
	for _, field := range s.Fields.List {
		fieldType := types.ExprString(field.Type)
		if len(field.Names) == 0 {
			lines = append(lines, "field "+typeName+" embeds "+fieldType)
		}
		for _, name := range field.Names {
			line := "field " + typeName + "." + name.Name + " " + fieldType
			if field.Tag != nil && strings.Contains(field.Tag.Value, "json:") {
				line += " " + field.Tag.Value
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// signature leaves out the names of parameters, which are free to change.
func signature(f *ast.FuncType) string {
	if f.Results.NumFields() == 0 {
		return typeList(f.Params)
	}
	return typeList(f.Params) + " " + typeList(f.Results)
}

func typeList(fields *ast.FieldList) string {
	var list []string
	for _, field := range fields.List {
		// One field may declare several names, or none.
		for range max(1, len(field.Names)) {
			list = append(list, types.ExprString(field.Type))
		}
	}
	return "(" + strings.Join(list, ", ") + ")"
}
