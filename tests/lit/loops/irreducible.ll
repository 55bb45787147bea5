; A cycle with two entries is no loop, and is listed apart.
; RUN: %opt -passes='print<heddle-loops>,print<heddle-domtree>' -disable-output %s 2>&1 | FileCheck %s --match-full-lines

; CHECK:      Loop info for function 'two_entries':
; CHECK-NEXT: Irreducible cycle containing: %ping<entry>,%pong<entry>
; CHECK: Dominators for function 'two_entries':
; CHECK-NEXT: %entry: idom none, ipdom %pong
; CHECK-NEXT:   tree edge to %ping
; CHECK-NEXT:   forward edge to %pong
; CHECK-NEXT: %ping: idom %entry, ipdom %pong, control dependent on %pong %entry
; CHECK-NEXT:   tree edge to %pong
; CHECK-NEXT: %pong: idom %entry, ipdom %exit, control dependent on %pong
; CHECK-NEXT:   back edge to %ping
; CHECK-NEXT:   tree edge to %exit
; CHECK-NEXT: %exit: idom %pong, ipdom none
; CHECK-NEXT: %orphan: unreachable

target triple = "nvptx64-nvidia-cuda"

define void @two_entries(i1 %a, i1 %b) {
entry:
  br i1 %a, label %ping, label %pong
ping:
  br label %pong
pong:
  br i1 %b, label %ping, label %exit
exit:
  ret void
orphan:
  br label %orphan
}
