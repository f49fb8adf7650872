declare i1 @step(ptr addrspace(1), ptr addrspace(1), ptr addrspace(1))

define void @rotate(ptr addrspace(1) %field) gc "statepoint-example" {
entry:
  br label %again

again:
  %past = phi ptr addrspace(1) [ %field, %entry ], [ %present, %again ]
  %present = phi ptr addrspace(1) [ %field, %entry ], [ %future, %again ]
  %future = phi ptr addrspace(1) [ %field, %entry ], [ %past, %again ]
  %go = call i1 @step(ptr addrspace(1) %past, ptr addrspace(1) %present, ptr addrspace(1) %future)
  br i1 %go, label %again, label %done

done:
  ret void
}
