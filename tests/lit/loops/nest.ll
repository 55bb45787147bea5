; Two loops in a third, one of them with two latches, and one without a name.
; RUN: %opt -passes='print<heddle-loops>' -disable-output %s 2>&1 | FileCheck %s --strict-whitespace --match-full-lines
; RUN: %python %root/tests/tools/same_loops.py %plugin %s
; RUN: heddle analyze --json %s | FileCheck %s --check-prefix=JSON

;      CHECK:Loop info for function 'nest':
; CHECK-NEXT:Loop at depth 1 containing: %outer<header>,%"two latches",%skip,%0,%latch<latch><exiting>
; CHECK-NEXT:    Loop at depth 2 containing: %"two latches"<header><latch>,%skip<latch><exiting>
; CHECK-NEXT:    Loop at depth 2 containing: %0<header><latch><exiting>

; JSON: "header": "%outer",
; JSON-NEXT: "depth": 1,
; JSON: "trip_count": 5
; JSON: "header": "%0",
; JSON-NEXT: "depth": 2,
; JSON: "trip_count": null

target triple = "nvptx64-nvidia-cuda"

define void @nest(i1 %a, i1 %b) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  br label %"two latches"
"two latches":
  br i1 %a, label %"two latches", label %skip
skip:
  br i1 %b, label %"two latches", label %0
0:
  br i1 %a, label %0, label %latch
latch:
  %i.next = add i32 %i, 2
  %more = icmp ult i32 %i.next, 10
  br i1 %more, label %outer, label %exit
exit:
  ret void
}
