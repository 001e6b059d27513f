// `Leaks native|managed`: leaks memory of that kind for ever.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Leaks
{
    static object[] kept;

    [DllImport("libc")]
    static extern int prctl(int option, long value);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long ForgetNativeBuffer()
    {
        IntPtr buffer = Marshal.AllocHGlobal(2000);
        Marshal.WriteByte(buffer, 1);
        return buffer.ToInt64();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void KeepManagedArray()
    {
        byte[] array = new byte[40000];
        Array.Fill(array, (byte)1);
        kept = new object[] { kept, array };
    }

    static void Main(string[] arguments)
    {
        const int PR_SET_PTRACER = 0x59616d61;
        prctl(PR_SET_PTRACER, -1);
        Console.WriteLine("ready");
        for (;; System.Threading.Thread.Sleep(2))
        {
            if (arguments[0] == "native")
                ForgetNativeBuffer();
            else
                KeepManagedArray();
        }
    }
}
