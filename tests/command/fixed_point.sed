# Expands the one call of a fixed-point intrinsic in a released reproducer, as a backend that knew it would.
/%0 = call/!b
s/.*@llvm\.(.)(mul|div)\.fix(\.sat)?\.i32.* ([0-9]+)\)/%a = \1ext i32 %a0 to i64 %b = \1ext i32 %a1 to i64 <\1\2 \4> <\1\3>/
s/uext/zext/g
s/<smul ([0-9]+)>/%p = mul i64 %a, %b %r = ashr i64 %p, \1/
s/<umul ([0-9]+)>/%p = mul i64 %a, %b %r = lshr i64 %p, \1/
s/<(.div) ([0-9]+)>/%p = shl i64 %a, \2 %z = icmp eq i64 %b, 0 %d = select i1 %z, i64 1, i64 %b %r = \1 i64 %p, %d/
s/<s\.sat>/%m = call i64 @llvm.smin.i64(i64 %r, i64 2147483647) %s = call i64 @llvm.smax.i64(i64 %m, i64 -2147483648)/
s/<u\.sat>/%s = call i64 @llvm.umin.i64(i64 %r, i64 4294967295)/
s/<.>/%s = freeze i64 %r/
s/$/ %0 = trunc i64 %s to i32/
