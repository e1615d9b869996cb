"""For each rule of verify-il, IL that breaks it and the nearest IL that does not.

`«good|bad»` marks where the two differ.
"""

PRELUDE = """
.assembly extern mscorlib {}
.assembly cases {}
.class public Base extends [mscorlib]System.Object {
  .field public int32 open
  .field private int32 secret
  .field family int32 inherited
  .field public initonly int32 frozen
  .field public static int32 shared
  .method public specialname rtspecialname instance void .ctor() {
    ldarg.0 call instance void [mscorlib]System.Object::.ctor() ret }
  .method public virtual instance void Run() { ret }
  .method public static void Act() { ret }
  .method public static void Take(int32) { ret }
  .method public static void OfClass<class T>() { ret }
  .method public static void OfStruct<valuetype T>() { ret }
  .method public static void OfBase<(Base) T>() { ret }
  .method public static void OfNew<.ctor T>() { ret }
}
.class public Box`1<T> extends Base { .method public static void Act() { ret } }
.class public Closed extends Base { .method public virtual final instance void Run() { ret } }
.class public Left extends Base {}
.class public Right extends Base {}
.class public sealed Final extends Base {}
.class interface public abstract IRun { .method public abstract virtual instance void Go() {} }
"""

OBJECT = "[mscorlib]System.Object"
SEQUENCE = "class [mscorlib]System.Collections.Generic.IEnumerable`1"
LIST = "class [mscorlib]System.Collections.Generic.List`1"
NEW_ACTION = "newobj instance void [mscorlib]System.Action::.ctor(object, native int) pop ret"
BASE_CALL = "ldarg.0 call instance void Base::.ctor()"

# (rule, the signature of a static method, its body)
BODIES = [
    ("opcode", "void M()", ".emitbyte «0x00|0x24» ret"),
    ("token", "void M()", ".emitbyte «0x20|0x72» .emitbyte 1 .emitbyte 0 .emitbyte 0 .emitbyte 2"
     " pop ret"),
    ("prefix", "void M(int32&)", "ldarg.0 volatile. «ldind.i4|nop» pop ret"),
    ("prefix", "void M(int32&)", "ldarg.0 unaligned. «2|3» ldind.i4 pop ret"),
    ("prefix", "void M()", "tail. call void Base::Act() «|nop» ret"),
    ("variable", "void M(int32)", "«ldarg.0|ldarg.1» pop ret"),
    ("variable", "void M()", ".locals init (int32) «ldloc.0|ldloc.1» pop ret"),
    ("branch-target", "void M()", ".emitbyte 0x2b .emitbyte «0|1» ldc.i4 1000 pop ret"),
    ("fall-through", "void M()", "nop «ret|»"),
    ("clause", "void M()", "a: nop b: leave d c: endfinally d: ret"
     " .try a to «c|d» finally handler c to d"),
    ("region-transfer", "void M()", ".try { «leave|br» a } finally { endfinally } a: ret"),
    ("region-transfer", "void M()", "br «a|b» .try { a: nop b: leave c } fault { endfinally }"
     " c: ret"),
    ("region-transfer", "void M()", ".try { leave a } finally { «endfinally|leave a» } a: ret"),
    ("region-instruction", "void M()", ".try { «leave a|ret» } finally { endfinally } a: ret"),
    ("region-instruction", "void M()",
     f".try {{ «leave a|rethrow» }} catch {OBJECT} {{ pop rethrow }} a: ret"),
    ("stack-not-empty", "void M()",
     ".try { leave a } filter { «pop|» ldc.i4.1 endfilter } { pop leave a } a: ret"),
    ("stack-not-empty", "void M()", "ldnull «pop|» ret"),
    ("stack-underflow", "void M()", "«ldnull|» pop ret"),
    ("stack-overflow", "void M()", ".maxstack «2|1» .locals init (int32) ldnull dup pop pop ret"),
    ("merge-depth", "void M(bool)", "ldarg.0 brtrue a ldnull «pop|» a: ret"),
    ("merge-kind", "void M(bool)", "ldc.i4.0 ldarg.0 brtrue a «conv.i2|conv.r8» a: pop ret"),
    ("merge-type", "void M(bool, int32&, «int32|int64»&)",
     "ldarg.1 ldarg.0 brtrue a pop ldarg.2 a: pop ret"),
    ("backward-branch", "void M()", "br b a: «|pop» ret b: «|ldnull» br a"),
    ("operand", "void M()", "ldc.i4.1 «ldc.i4.1|ldc.r8 1.0» add pop ret"),
    ("operand", "void M()", "ldc.r8 1.0 dup «mul|xor» pop ret"),
    ("operand", "void M()", "«ldc.i4.1|ldc.r8 1.0» call void Base::Take(int32) ret"),
    ("call", "void M()", "newobj instance void «Base|[mscorlib]System.IO.Stream»::.ctor() pop ret"),
    ("call", "void M(class IRun)", "ldarg.0 «callvirt|call» instance void IRun::Go() ret"),
    ("call", "void M()", f"newobj instance void «{LIST}<int32>|{LIST[6:]}»::.ctor() pop ret"),
    ("call", "void M()", "call void «class Box`1<int32>|Box`1»::Act() ret"),
    ("static-field", "void M()", "ldsfld int32 Base::«shared|open» pop ret"),
    ("type-operand", "void M(object)", "ldarg.0 «unbox.any|unbox» Base pop ret"),
    ("generic-parameter", "void M«<T>|»()", "sizeof !!0 pop ret"),
    ("constraint", "void M()", "call void Base::OfClass<«string|int32»>() ret"),
    ("constraint", "void M<«valuetype|» T>()", "call void Base::OfStruct<!!0>() ret"),
    ("constraint", "void M()", "call void Base::OfBase<«class Left|string»>() ret"),
    ("constraint", "void M()", "call void Base::OfNew<class «Base|Left»>() ret"),
    ("type-mismatch", "class Base M(«class Left|string»)", "ldarg.0 ret"),
    ("type-mismatch", "class «Base|Left» M(bool, class Left, class Right)",
     "ldarg.1 ldarg.0 brtrue a pop ldarg.2 a: ret"),
    ("type-mismatch", "object[] M(«string|int32»[])", "ldarg.0 ret"),
    ("type-mismatch", f"{SEQUENCE}<object> M({LIST}<«string|int32»>)", "ldarg.0 ret"),
    ("type-mismatch", f"{SEQUENCE}<class Base> M(«class Left|object»[])", "ldarg.0 ret"),
    ("type-mismatch", "class [mscorlib]System.Action`1<class Base>"
     " M(class [mscorlib]System.Action`1<«object|class Left»>)", "ldarg.0 ret"),
    ("type-mismatch", "class Base M<«(Base)|» T>(!!0)", "ldarg.0 box !!0 ret"),
    ("type-mismatch", "void M(«uint32|int16»&)", "ldarg.0 ldind.i4 pop ret"),
    ("type-mismatch", "void M(«int32|float32»[])", "ldarg.0 ldc.i4.0 ldc.i4.0 stelem.i4 ret"),
    ("type-mismatch", "void M(int32&)", f"ldarg.0 constrained. «int32|int64» callvirt instance"
     f" string {OBJECT}::ToString() pop ret"),
    ("pointer", "void M(int32«&|*»)", "ldarg.0 ldind.i4 pop ret"),
    ("pointer-arithmetic", "void M(int32&)", "ldarg.0 «ldind.i4|» ldc.i4.4 add pop ret"),
    ("unsafe-instruction", "void M()", "ldc.i4.8 «newarr int8|localloc» pop ret"),
    ("init-locals", "void M()", ".locals «init|» (int32) ret"),
    ("escaping-address", "int32& M(int32&, int32)", "«ldarg.0|ldarga.s 1» ret"),
    ("read-only", "void M(class Base)", "ldarg.0 ldc.i4.0 stfld int32 Base::«open|frozen» ret"),
    ("read-only", "void M(int32[])",
     "ldarg.0 ldc.i4.0 «|readonly.» ldelema int32 ldc.i4.0 stind.i4 ret"),
    ("constructor-call", "void M(class Base)", f"«|{BASE_CALL}» ret"),
    ("non-virtual-call", "void M(class Base)",
     "ldarg.0 «callvirt|call» instance void Base::Run() ret"),
    ("delegate", "void M()", f"ldnull ldftn void Base::«Act()|Take(int32)» {NEW_ACTION}"),
    ("delegate", "void M(class Base)",
     f"ldarg.0 «dup|ldarg.0» ldvirtftn instance void Base::Run() {NEW_ACTION}"),
    ("access", "void M(class Base)", "ldarg.0 ldfld int32 Base::«open|secret» pop ret"),
]

CONSTRUCTOR = ".method public specialname rtspecialname instance void .ctor()"
ABSTRACT = ".method public abstract virtual instance"
INTERFACE = ".class interface abstract NAME"
EXPLICIT = f".class explicit NAME extends {OBJECT}"
STRUCT = "extends [mscorlib]System.ValueType"
GO = ".method public virtual instance void"

# (rule, a type; NAME stands for its name)
TYPES = [(rule, f".class NAME extends {OBJECT} {{ .method static {head} {{\n{body}\n}} }}")
         for rule, head, body in BODIES] + [
    ("uninitialized-this",
     f".class NAME extends Base {{ {CONSTRUCTOR} {{ «{BASE_CALL}|» ret }} }}"),
    ("uninitialized-this", f".class NAME extends Base {{ {CONSTRUCTOR} {{ «{BASE_CALL}|»"
     f" ldarg.0 callvirt instance void Base::Run() «|{BASE_CALL}» ret }} }}"),
    ("access", ".class NAME extends Base { .method static int32 M(class «NAME|Left») {"
     " ldarg.0 ldfld int32 Base::inherited ret } }"),
    ("base-type", ".class NAME extends «Base|Final» {}"),
    ("interface", ".class abstract NAME extends Base implements «IRun|Left» {}"),
    ("enum", ".class sealed NAME extends [mscorlib]System.Enum {"
     " .field public specialname rtspecialname «int32|string» value__ }"),
    ("field", ".class NAME extends Base { .field int32«|&» f }"),
    ("method", ".class NAME extends Base { .method static specialname rtspecialname void"
     " .cctor(«|int32») { ret } }"),
    ("signature", ".class NAME extends Base { .field «valuetype|class» [mscorlib]System.«Guid|"
     "TimeSpan» f }"),
    ("unimplemented", f".class NAME extends Base implements IRun {{ {GO} «Go|Stop»() {{ ret }} }}"),
    ("override", f".class abstract NAME extends Base «implements IRun|» {{ {GO} Other() {{"
     " .override IRun::Go ret } }"),
    ("override", f".class NAME extends «Base|Closed» {{ {GO} Run() {{ ret }} }}"),
    ("override", f".class NAME extends Closed {{ {GO} Other() {{"
     " «|.override Closed::Run» ret } }"),
    ("override", ".class NAME extends Base { .method «public|family» virtual instance void Run() {"
     " ret } }"),
    ("unimplemented", ".class NAME extends Base implements IRun {"
     " .method «public|private» virtual instance void Go() { ret } }"),
    ("base-type", ".class abstract NAME extends «Base|[mscorlib]System.Array» {}"),
    ("base-type", ".class sealed NAME extends «Base|[mscorlib]System.MulticastDelegate» {}"),
    ("method", '.class NAME extends Base { .method static pinvokeimpl("c") void M«|<T>»() {} }'),
    ("layout", f"{EXPLICIT} {{ .field [0] object a .field [«8|0»] int32 b }}"),
    ("layout", f"{EXPLICIT} {{ .field [«8|1»] object a }}"),
    ("layout", f"{EXPLICIT} {{ .field «[0]|» int32 a }}"),
    ("layout", f".class explicit NAME«|<T>» extends {OBJECT} {{ .field [0] int32 a }}"),
    ("layout", f".class sequential NAME extends {OBJECT} {{ .pack «4|3» .field int32 a }}"),
    ("layout", f".class sealed NAME {STRUCT} {{ .field «static|» valuetype NAME a }}"),
    ("layout", f".class sealed NAME {STRUCT} {{ .field valuetype NAMEb a }}"
     f" .class sealed NAMEb {STRUCT} {{ .field valuetype NAME«[]|» a }}"),
    ("variance", ".class NAME<«|+»T> extends Base {}"),
    ("variance", f"{INTERFACE}<«-|+»T> {{ {ABSTRACT} void M(!0) {{}} }}"),
    ("variance", f"{INTERFACE}<«+|-»T> {{ {ABSTRACT} !0[] M() {{}} }}"),
    ("variance", f"{INTERFACE}<-T> {{ {ABSTRACT} void M(!0«|&») {{}} }}"),
    ("variance", f"{INTERFACE}<«+|-»T> {{ {ABSTRACT} void"
     " M(class [mscorlib]System.Action`1<!0>) {} }"),
    ("variance", f"{INTERFACE}<«+|-»T> implements {SEQUENCE}<!0> {{}}"),
]
