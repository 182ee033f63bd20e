! GEMM through the Fortran module, on a row of ranks that count backwards.
program module_user
    use mpi
    use inlay
    implicit none
    integer, parameter :: n = 200
    integer :: error, rank, ranks, backwards, i
    type(c_ptr) :: context
    type(inlay_gemm_desc) :: desc
    type(inlay_matrix) :: whole
    type(inlay_statistics) :: statistics
    type(inlay_device_statistics) :: cpu
    complex(c_double_complex), allocatable, target :: a(:, :), c(:, :)

    call refused(inlay_open_mpi(MPI_COMM_WORLD, context), 'MPI is not running')
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, backwards, error)
    call MPI_Comm_rank(backwards, rank, error)
    call check(inlay_open_mpi(backwards, context))

    ! Column j of A holds j i, so the element (r, j) of A^H A is n r j.
    whole = inlay_matrix(type=INLAY_COMPLEX_DOUBLE, rows=n, columns=n, block_columns=1, &
                         grid_columns=ranks)
    allocate (a(inlay_local_rows(whole, rank), inlay_local_columns(whole, rank)))
    do i = 1, size(a, 2)
        a(:, i) = cmplx(0, (i - 1) * ranks + rank + 1, c_double)
    end do
    c = a
    desc = inlay_gemm_desc(transpose_a=INLAY_CONJUGATE_TRANSPOSE, alpha=(0, 2), beta=3, &
                           a=whole, b=whole, c=whole)
    desc%a%local = c_loc(a)
    desc%b%local = c_loc(a)
    call refused(inlay_gemm(context, desc), 'C has no array')
    whole%local = c_loc(c)
    call check(inlay_submatrix(whole, rank, 0_c_int64_t, 0_c_int64_t, whole%rows, whole%columns, &
                               desc%c))
    call check(inlay_gemm(context, desc))
    do i = 1, n
        if (.not. all(c(i, :) == (2 * n * i + 3) * a(i, :))) error stop 'the result is wrong'
    end do

    call check(inlay_trim(context))
    call check(inlay_get_statistics(context, statistics))
    call check(inlay_get_device_statistics(context, 0, cpu))
    if (statistics%bytes_sent < 16 * n .or. cpu%lost) error stop 'the statistics are wrong'
    call refused(inlay_get_device_statistics(context, inlay_device_count(context), cpu), 'no device')
    call check(inlay_close(context))
    call MPI_Finalize(error)

contains

    subroutine check(outcome)
        type(inlay_status), intent(in) :: outcome
        if (outcome%code /= INLAY_OK) error stop inlay_message(outcome)
    end subroutine

    subroutine refused(outcome, words)
        type(inlay_status), intent(in) :: outcome
        character(len=*), intent(in) :: words
        if (outcome%code /= INLAY_INVALID .or. index(inlay_message(outcome), words) == 0) &
            error stop 'it does not say: ' // words
    end subroutine
end program
