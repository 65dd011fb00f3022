// Package sheet reads CSV and TSV as people save them, and writes CSV that is safe to open in a spreadsheet.
//
// Reading takes two steps. [FindLayout] is told the names of some columns, and finds the line and the
// separator that give them. [Layout.Rows] then reads what is below that line.
package sheet
