using System.Runtime.CompilerServices;
using System.Threading.Tasks;

/// <summary>State machines as another language's compiler may write them, one awaiting the other.</summary>
static class Foreign
{
    struct Value : IAsyncStateMachine
    {
        public AsyncTaskMethodBuilder Builder;
        public TaskAwaiter Awaiter;
        public void MoveNext() => Builder.AwaitUnsafeOnCompleted(ref Awaiter, ref this);
        public void SetStateMachine(IAsyncStateMachine machine) { }
    }

    class Reference : IAsyncStateMachine
    {
        public AsyncTaskMethodBuilder Builder;
        public TaskAwaiter Awaiter;
        public void SetStateMachine(IAsyncStateMachine machine) { }

        public void MoveNext()
        {
            Reference self = this;
            Builder.AwaitUnsafeOnCompleted(ref Awaiter, ref self);
        }
    }

    public static Task Start(Task awaited)
    {
        var inner = new Value { Builder = AsyncTaskMethodBuilder.Create(), Awaiter = awaited.GetAwaiter() };
        inner.Builder.Start(ref inner);
        var outer = new Reference { Builder = AsyncTaskMethodBuilder.Create(), Awaiter = inner.Builder.Task.GetAwaiter() };
        outer.Builder.Start(ref outer);
        return outer.Builder.Task;
    }
}
